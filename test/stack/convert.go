package stack

import (
	"context"
	_ "embed"
	"fmt"
)

//go:embed convert.py
var convertScript string

// convertPackages are the script's requirements. fastavro's Snappy codec needs cramjam.
var convertPackages = []string{"pyarrow==27.0.0", "fastavro==1.16.0", "cramjam==2.16.0"}

// ConvertParquet writes the rows of the Parquet file source to each path in optionsByTarget: with fastavro if the path
// ends in .avro, and otherwise with pyarrow. Each value is a JSON object of the writer's keyword arguments.
// It needs Python 3.15, and installs both libraries into the cache on first use.
func ConvertParquet(ctx context.Context, source string, optionsByTarget map[string]string) error {
	python, err := InstallPythonPackages(ctx, convertPackages...)
	if err != nil {
		return fmt.Errorf("install pyarrow and fastavro: %w", err)
	}
	args := []string{"-c", convertScript, source}
	for target, options := range optionsByTarget {
		args = append(args, target, options)
	}
	return runTool(ctx, python, args...)
}
