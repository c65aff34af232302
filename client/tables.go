package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/gridnode/gridnode/api"
)

func tablePath(name string) string { return "/v1/tables/" + url.PathEscape(name) }

// PutTable creates a grid table.
func (c *Client) PutTable(ctx context.Context, name string, table api.TableRequest) (api.Table, error) {
	return call[api.Table](ctx, c, request{method: http.MethodPut, path: tablePath(name), body: &table})
}

// Table describes a grid table.
func (c *Client) Table(ctx context.Context, name string) (api.Table, error) {
	return get[api.Table](ctx, c, tablePath(name))
}

// Tables lists the grid tables.
func (c *Client) Tables(ctx context.Context) (api.List[api.Table], error) {
	return get[api.List[api.Table]](ctx, c, "/v1/tables")
}

// DeleteTable removes a grid table and its rows.
func (c *Client) DeleteTable(ctx context.Context, name string) error {
	_, err := call[struct{}](ctx, c, request{method: http.MethodDelete, path: tablePath(name)})
	return err
}
