package web

import (
	"context"
	"net/http"
	"reflect"

	"github.com/gridnode/gridnode/api"
)

func (s *server) routeTables() {
	const path = "/v1/tables/{name}"
	s.api.OpenAPI().Components.Schemas.RegisterTypeAlias(reflect.TypeFor[api.Columns](), reflect.TypeFor[map[string]string]())
	route(s, operation{http.MethodPut, path, "putTable", "Create a table, or add columns to it", 0, jsonBody[api.TableRequest](s, true)}, s.putTable)
	route(s, operation{http.MethodGet, path, "getTable", "Describe a table", 0, nil}, s.getTable)
	route(s, operation{http.MethodDelete, path, "deleteTable", "Delete a table and its rows", http.StatusNoContent, nil}, s.deleteTable)
	route(s, operation{http.MethodGet, "/v1/tables", "listTables", "List tables by name", 0, nil}, s.listTables)
}

func (s *server) putTable(ctx context.Context, in *definition) (api.Table, error) {
	var request api.TableRequest
	if err := in.decodeFew(&request); err != nil {
		return api.Table{}, err
	}
	return s.Tables.PutTable(ctx, in.Name, request)
}

func (s *server) getTable(ctx context.Context, in *byName) (api.Table, error) {
	return s.Tables.Table(ctx, in.Name)
}

func (s *server) deleteTable(ctx context.Context, in *byName) (nothing, error) {
	return nothing{}, s.Tables.DeleteTable(ctx, in.Name)
}

func (s *server) listTables(ctx context.Context, in *pipelineQuery) (api.List[api.Table], error) {
	return listOf(s.Tables.Tables(ctx, in.After, in.Limit))
}
