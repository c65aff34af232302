package gridnode_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/gridnode/gridnode"
	"github.com/gridnode/gridnode/config"
)

func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "grid")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	node, err := gridnode.Open(config.Local(dir))
	if err != nil {
		log.Fatal(err)
	}
	node.Handle("shout", func(ctx context.Context, a *gridnode.Attempt) (any, error) {
		var text string
		if err := a.Decode(&text); err != nil {
			return nil, err
		}
		return strings.ToUpper(text), nil
	})
	if err := node.Start(); err != nil {
		log.Fatal(err)
	}
	defer node.Shutdown(ctx) //nolint:errcheck // The folder is deleted anyway.

	id, err := node.Submit(ctx, gridnode.Job{Kind: "shout", Payload: "hello"})
	if err != nil {
		log.Fatal(err)
	}
	var loud string
	if err := node.Wait(ctx, id, &loud); err != nil {
		log.Fatal(err)
	}
	fmt.Println(loud)
	// Output: HELLO
}
