//go:build linux

package node

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/net/dns/dnsmessage"
)

// GatewayDomain has the gateway's host names, which resolve only in the node's namespaces.
const GatewayDomain = "gateway.test"

// StartGateway runs Traefik for the cluster, on the port 9443. The cluster needs the CRDs of Gateway API.
func (c *Cluster) StartGateway() error {
	socket, err := net.ListenPacket("udp", "127.0.0.1:53")
	if err != nil {
		return err
	}
	go resolve(socket)
	resolver := filepath.Join(c.dir, "resolv.conf")
	return errors.Join(
		os.WriteFile(resolver, []byte("nameserver 127.0.0.1\n"), 0o600),
		syscall.Mount(resolver, "/etc/resolv.conf", "", syscall.MS_BIND, ""),
		c.start("traefik", "--providers.kubernetesgateway", "--entrypoints.tls.address=127.0.0.1:9443", "--providers.providersthrottleduration=1ms",
			"--global.checknewversion=false", "--global.sendanonymoususage=false"))
}

// resolve answers each question about GatewayDomain with the loopback address.
func resolve(socket net.PacketConn) {
	for buffer := make([]byte, 1500); ; {
		n, client, err := socket.ReadFrom(buffer)
		if err != nil {
			return
		}
		var query dnsmessage.Message
		if query.Unpack(buffer[:n]) != nil || len(query.Questions) != 1 {
			continue
		}
		question, reply := query.Questions[0], dnsmessage.Message{Header: dnsmessage.Header{ID: query.ID, Response: true, Authoritative: true}, Questions: query.Questions}
		if !strings.HasSuffix(question.Name.String(), "."+GatewayDomain+".") {
			reply.RCode = dnsmessage.RCodeNameError
		} else if question.Type == dnsmessage.TypeA {
			reply.Answers = []dnsmessage.Resource{{
				Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class}, Body: &dnsmessage.AResource{A: [4]byte{127, 0, 0, 1}},
			}}
		}
		if packed, err := reply.Pack(); err == nil {
			_, _ = socket.WriteTo(packed, client) // The client asks again.
		}
	}
}
