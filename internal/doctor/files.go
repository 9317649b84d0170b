package doctor

import (
	"context"
	"errors"
	"fmt"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/lists"
	"github.com/eventreplay/replay/internal/scratch"
	"github.com/eventreplay/replay/internal/store"
	"github.com/eventreplay/replay/reader/objects"
)

func (d *Doctor) checkScratchDir(context.Context) (string, error) {
	directory := scratch.Directory{Path: d.Settings.ScratchDir}
	file, err := directory.CreateFile("doctor")
	if err != nil {
		return "", fmt.Errorf("%w; set scratchDir to a writable directory", err)
	}
	return d.Settings.ScratchDir + " is writable", file.Close()
}

func (d *Doctor) checkSuppressionLists(ctx context.Context) (string, error) {
	_, err := lists.LoadSuppression(ctx, d.Settings.Suppress, d.Observer)
	return "the lists can be read", err
}

func (d *Doctor) checkSource(ctx context.Context, sourceConfig *config.SourceConfig) (string, error) {
	location := sourceConfig.Source.Location()
	if location.Kind == "" {
		return "", errors.New("name a bucket or a directory")
	}
	opened, err := store.Open(ctx, location, d.Observer)
	if err != nil {
		return "", err
	}
	source := &objects.Source{Store: opened, Glob: sourceConfig.GlobPattern}
	defer source.Close()
	listing, err := source.List(ctx)
	return fmt.Sprintf("%d objects match", len(listing.Objects)), err
}
