{{ define "shop.name" }}{{ .Release.Name }}-server{{ end }}
