package event

import (
	_ "embed"
	"encoding/json"
	"testing"
)

//go:embed routing-vectors.json
var routingVectors []byte

func TestAdmits_PassesPublishedVectors(t *testing.T) {
	var file struct {
		Vectors []struct {
			Description string
			Integration struct {
				Name, ID  string
				Warehouse bool
			}
			Headers map[string]string
			Value   string
			Admits  bool
		}
	}
	if err := json.Unmarshal(routingVectors, &file); err != nil || len(file.Vectors) == 0 {
		t.Fatalf("%d vectors, error %v", len(file.Vectors), err)
	}
	for _, vector := range file.Vectors {
		getHeader := func(name string) []byte {
			if value, ok := vector.Headers[name]; ok {
				return []byte(value)
			}
			return nil
		}
		to := Integration{Name: vector.Integration.Name, ID: vector.Integration.ID, IsWarehouse: vector.Integration.Warehouse}
		if actual := Admits(to, getHeader, []byte(vector.Value)); actual != vector.Admits {
			t.Errorf("%s: got %v, expected %v", vector.Description, actual, vector.Admits)
		}
	}
}
