package plan

import (
	"encoding/json"
	"reflect"

	"github.com/spr/spr/runtime/api"
)

// document is a service object less its status.
type document struct {
	Metadata json.RawMessage `json:"metadata"`
	Spec     json.RawMessage `json:"spec"`
}

func documentOf(service api.Service) (doc document, err error) {
	data, err := json.Marshal(service)
	if err == nil {
		err = json.Unmarshal(data, &doc)
	}
	return doc, err
}

func specOf(service api.Service) (json.RawMessage, error) {
	doc, err := documentOf(service)
	return doc.Spec, err
}

func withSpec(service api.Service, spec json.RawMessage) (api.Service, error) {
	doc, err := documentOf(service)
	if err != nil {
		return nil, err
	}
	doc.Spec = spec
	data, _ := json.Marshal(doc)
	other := reflect.New(reflect.TypeOf(service).Elem()).Interface().(api.Service)
	other.GetObjectKind().SetGroupVersionKind(service.GetObjectKind().GroupVersionKind())
	other.SetServiceStatus(service.GetServiceStatus())
	return other, json.Unmarshal(data, other)
}
