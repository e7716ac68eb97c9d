// Stands where the AWS provider is installed, and passes every call to a real one that the rig keeps running.
//
// Hashing that provider, starting it and reading its schema would otherwise be most of each scenario's time.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"log"
	"net/http"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/known/emptypb"
)

const largestMessage = 256 << 20

// A provider that is this process's alone until it ends.
type loan struct {
	Socket string
	// The types that the scenarios name.
	Types []string
	// Where the schemas are kept, once they are cut down to those types.
	Folder     string
	connection *grpc.ClientConn
}

func borrow() (lent loan, err error) {
	request, _ := json.Marshal([]any{os.Getpid(), os.Environ()})
	reply, err := http.Post(os.Getenv("RIG")+"/rig/lend-provider", "application/json", bytes.NewReader(request))
	if err != nil {
		return lent, err
	}
	defer reply.Body.Close()
	if err = json.NewDecoder(reply.Body).Decode(&lent); err != nil {
		return lent, err
	}
	lent.connection, err = grpc.NewClient("unix://"+lent.Socket, grpc.WithTransportCredentials(insecure.NewCredentials()))
	return lent, err
}

// An empty message keeps every field as an unknown one, so no call needs its own types.
func (lent loan) forward(_ any, stream grpc.ServerStream) error {
	var request, reply emptypb.Empty
	method, _ := grpc.MethodFromServerStream(stream)
	if err := stream.RecvMsg(&request); err != nil {
		return err
	}
	isSchema, file := strings.Contains(method, "Schema"), path.Join(lent.Folder, path.Base(method))
	if kept, err := os.ReadFile(file); err == nil {
		reply.ProtoReflect().SetUnknown(kept)
		return stream.SendMsg(&reply)
	}
	err := lent.connection.Invoke(stream.Context(), method, &request, &reply, grpc.MaxCallRecvMsgSize(largestMessage))
	if err == nil && isSchema {
		kept := lent.withoutOtherTypes(reply.ProtoReflect().GetUnknown())
		reply.ProtoReflect().SetUnknown(kept)
		draft := file + path.Base(lent.Socket)
		err = errors.Join(os.WriteFile(draft, kept, 0o600), os.Rename(draft, file))
	}
	if err != nil {
		return err
	}
	return stream.SendMsg(&reply)
}

// Each schema is an entry of a map, whose first field is the type's name.
func (lent loan) withoutOtherTypes(message []byte) (kept []byte) {
	for len(message) > 0 {
		_, _, size := protowire.ConsumeField(message)
		name := string(firstValue(firstValue(message[:size])))
		if !strings.HasPrefix(name, "aws_") || slices.Contains(lent.Types, name) {
			kept = append(kept, message[:size]...)
		}
		message = message[size:]
	}
	return kept
}

func firstValue(message []byte) []byte {
	_, _, size := protowire.ConsumeTag(message)
	value, _ := protowire.ConsumeBytes(message[max(size, 0):])
	return value
}

// It registers no service, so that every call is forwarded.
type provider struct{ plugin.NetRPCUnsupportedPlugin }

func (provider) GRPCServer(*plugin.GRPCBroker, *grpc.Server) error { return nil }

func (provider) GRPCClient(context.Context, *plugin.GRPCBroker, *grpc.ClientConn) (any, error) {
	return nil, errors.ErrUnsupported
}

func main() {
	lent, err := borrow()
	if err != nil {
		log.Fatal(err)
	}
	const cookie = "TF_PLUGIN_MAGIC_COOKIE"
	plugin.Serve(&plugin.ServeConfig{
		HandshakeConfig:  plugin.HandshakeConfig{MagicCookieKey: cookie, MagicCookieValue: os.Getenv(cookie)},
		VersionedPlugins: map[int]plugin.PluginSet{5: {"provider": provider{}}},
		GRPCServer: func(options []grpc.ServerOption) *grpc.Server {
			return grpc.NewServer(append(options, grpc.UnknownServiceHandler(lent.forward))...)
		},
	})
}
