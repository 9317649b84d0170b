// Package command implements the control topic: the format of commands, their publisher and their consumer.
package command

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/internal/schema"
	"github.com/eventreplay/replay/internal/text"
)

// Type is the kind of a command.
type Type string

// The command types.
const (
	Create       Type = "create"
	Pause        Type = "pause"
	Resume       Type = "resume"
	Cancel       Type = "cancel"
	Throttle     Type = "throttle"
	Retry        Type = "retry"
	PutSecret    Type = "put_secret"
	DeleteSecret Type = "delete_secret"
	// Claim reserves a run id for `replayctl run`.
	Claim Type = "claim"
	// RecordExport stores a [schema.Export] for a process that may not write the state topic.
	RecordExport Type = "record_export"
)

// IsRunControl reports whether t is a pause, resume, cancel or throttle.
func (t Type) IsRunControl() bool { return t == Pause || t == Resume || t == Cancel || t == Throttle }

const latestVersion = 1

// Command is the value of one record of the control topic.
type Command struct {
	Version int          `json:"version,omitempty"`
	Type    Type         `json:"type"`
	RunID   string       `json:"run_id,omitempty"`
	Replay  *config.Spec `json:"replay,omitempty"`
	Rate    config.Rate  `json:"rate,omitempty"`
	// NewRunID is the id of the run that a retry creates.
	NewRunID string  `json:"new_run_id,omitempty"`
	Secret   *Secret `json:"secret,omitempty"`
}

// Secret carries a secret's values as ciphertext only.
type Secret struct {
	ID          string `json:"id"`
	Description string `json:"description,omitempty"`
	Ciphertext  string `json:"ciphertext,omitempty"` // base64
}

// Decode parses and validates a command. With an error, it returns the fields that it could read.
func Decode(value []byte) (*Command, error) {
	value = bytes.TrimPrefix(value, []byte("\ufeff"))
	var header struct {
		Version float64
		Type    Type
		RunID   string `json:"run_id"`
	}
	err := json.Unmarshal(value, &header)
	if syntaxErr, ok := errors.AsType[*json.SyntaxError](err); ok {
		return new(Command), fmt.Errorf("the command is not valid JSON, at byte %d; a record holds one whole command", syntaxErr.Offset)
	}
	c := &Command{Type: header.Type, RunID: header.RunID}
	if header.Version > latestVersion {
		return c, fmt.Errorf("the command has version %v, and this release reads up to %d", header.Version, latestVersion)
	}
	if _, err := config.Decode("command", bytes.NewReader(value), c); err != nil {
		return c, err
	}
	return c, c.validate()
}

func (c *Command) validate() error {
	if c.Rate != 0 && c.Type != Throttle {
		return config.Invalid("rate", "belongs to throttle; a new run's rate goes inside replay")
	}
	switch c.Type {
	case Create:
		return cmp.Or(c.require("replay", c.Replay != nil), checkOptionalRunID("run_id", c.RunID))
	case Pause, Resume, Cancel:
		return c.require("run_id", c.RunID != "")
	case Throttle:
		return cmp.Or(c.require("run_id", c.RunID != ""), c.require("rate", c.Rate != 0))
	case Retry:
		return cmp.Or(c.require("run_id", c.RunID != ""), checkOptionalRunID("new_run_id", c.NewRunID))
	case Claim, RecordExport:
		return config.CheckRunID("run_id", c.RunID)
	case PutSecret, DeleteSecret:
		if c.Secret == nil {
			return c.require("secret", false)
		}
		return config.CheckSecretName("secret.id", c.Secret.ID)
	}
	return config.Invalid("type", "%q is not one of create, pause, resume, cancel, throttle, retry, put_secret, delete_secret", text.Truncate(string(c.Type), 40))
}

func (c *Command) require(key string, isPresent bool) error {
	if isPresent {
		return nil
	}
	return config.Invalid(key, "is required for %s", c.Type)
}

func checkOptionalRunID(key, id string) error {
	if id == "" {
		return nil
	}
	return config.CheckRunID(key, id)
}

// RequestedRunID returns the id that the command requests for a new run, or "".
func (c *Command) RequestedRunID() string {
	switch c.Type {
	case Create, Claim:
		return c.RunID
	case Retry:
		return c.NewRunID
	}
	return ""
}

// ApplyTo performs a pause, resume, cancel or throttle on run, or returns why the run's state forbids it.
func (c *Command) ApplyTo(run *schema.Run, now time.Time) error {
	switch c.Type {
	case Pause:
		return run.Apply(schema.Pause, now)
	case Resume:
		return run.Apply(schema.Resume, now)
	case Cancel:
		return run.Apply(schema.Cancel, now)
	case Throttle:
		return run.Throttle(c.Rate)
	}
	return fmt.Errorf("a %s command does not apply to the existing run %s", c.Type, run.ID)
}

// FormatRefusalID returns the id under which the refused command at position is listed, if it has no run id of its own.
func FormatRefusalID(position schema.ControlPosition) string {
	return fmt.Sprintf("invalid-%.6s-%d", position.TopicID, position.Offset)
}
