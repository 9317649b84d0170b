package schema

import (
	"cmp"
	"time"

	"github.com/eventreplay/replay/config"
)

// ControlPosition is the next command to apply.
type ControlPosition struct {
	TopicID string `json:"topic_id"`
	Offset  int64  `json:"offset"`
}

// ServiceInfo is what clients need to know about the service.
type ServiceInfo struct {
	Leader    string `json:"leader"`
	Version   string `json:"version"`
	PublicKey string `json:"public_key,omitempty"`
	// Sinks holds the result of [config.Sink.DescribeTarget] for each sink.
	Sinks map[string]string `json:"sinks"`
	// Suppresses is set if the service's settings name suppression lists.
	Suppresses bool `json:"suppresses,omitempty"`
	// SuppressionLists and SinkRates are only displayed. SinkRates is by sink name.
	SuppressionLists []string            `json:"suppression_lists,omitempty"`
	SinkRates        map[string]SinkRate `json:"sink_rates,omitempty"`
}

// SinkRate holds the settings rate and maxRate of a sink.
type SinkRate struct {
	Default config.Rate `json:"rate,omitempty"`
	Max     config.Rate `json:"max_rate,omitempty"`
}

// Resolve returns the rate of a run that requests a rate, or zero for the default.
func (r SinkRate) Resolve(requested config.Rate) config.Rate {
	return min(cmp.Or(requested, r.Default), cmp.Or(r.Max, config.Unlimited))
}

// EncryptedSecret is a secret whose values are encrypted to the service's public key.
type EncryptedSecret struct {
	ID          string    `json:"id"`
	Description string    `json:"description,omitempty"`
	Keys        []string  `json:"keys"`
	Ciphertext  []byte    `json:"ciphertext,omitempty"`
	UpdatedAt   time.Time `json:"updated_at,omitzero"`
	// Attribution is that of the command that stored this value.
	Attribution
}

// Limits are the inputs of a rate limiter. The zero value is unlimited. The slices of a shared run divide the stored Limits.
type Limits struct {
	Paused bool `json:"-"`
	// Rate is in events per second; zero is unlimited.
	Rate float64 `json:"rate"`
	// LagShare is this sender's fraction of the quota that the sink's protect setting allows; zero is all of it.
	LagShare float64 `json:"share"`
}

// Activity is the latest status of a slice.
type Activity struct {
	Replica string `json:"replica,omitempty"`
	// WaitingOn is a cause, optionally followed by ": " and a detail.
	WaitingOn string `json:"waiting_on,omitempty"`
	// Revision is the run's revision that the slice has applied, and under which Error occurred.
	Revision int    `json:"revision"`
	Error    string `json:"error,omitempty"`
	Fault    Fault  `json:"fault,omitempty"`
}
