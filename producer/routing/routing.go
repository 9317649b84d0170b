// Package routing writes a run's restriction to some integrations into an event's "integrations" member.
package routing

import (
	"github.com/eventreplay/replay/config"
	"github.com/eventreplay/replay/event"
	"github.com/eventreplay/replay/internal/eventjson"
	"github.com/eventreplay/replay/internal/record"
)

// MemberName is the member of an event that Analytics.js pipelines route by.
const MemberName = "integrations"

// Writer computes the member for each event. It is not safe for concurrent use.
type Writer struct {
	routing     *config.BodyRouting
	ownSettings eventjson.Event
	probe       []byte // an event with only its own member
	value       []byte
}

// NewWriter returns a writer for routing, which must not be nil.
func NewWriter(routing *config.BodyRouting) *Writer { return &Writer{routing: routing} }

// GetAdapterFactory returns the NewAdapter capability of a sink that changes nothing else in an event. routing may be nil.
func GetAdapterFactory(routing *config.BodyRouting) func() record.Adapter {
	if routing == nil {
		return nil
	}
	return func() record.Adapter { return NewWriter(routing) }
}

// Adapt implements [record.Adapter]. It changes nothing but the member.
func (w *Writer) Adapt(item *record.Item, result *record.Record) (record.Decision, string) {
	if !eventjson.IsObject(item.JSON()) {
		return record.NotAnObject, "routing: body needs events that are JSON objects"
	}
	w.value = item.AppendOpenObject(w.value[:0], MemberName)
	w.value = w.AppendMember(w.value, item.Get(MemberName))
	w.value = append(w.value, '}')
	result.Value = w.value
	return record.Accepted, ""
}

// AppendMember appends the member's name and value. own is the event's own value, or nil; its opt-outs still apply.
func (w *Writer) AppendMember(dst, own []byte) []byte {
	if !eventjson.IsObject(own) {
		own = []byte("{}")
	}
	w.ownSettings.Scan(own)
	w.probe = append(w.probe[:0], `{"`+MemberName+`":`...)
	w.probe = append(w.probe, own...)
	w.probe = append(w.probe, '}')

	dst = append(dst, `"`+MemberName+`":{"All":false`...)
	admitsWarehouse := false
	for _, target := range w.routing.Targets {
		isAdmitted := w.isAdmitted(target, own)
		admitsWarehouse = admitsWarehouse || (isAdmitted && target.IsWarehouse)
		if !config.IsAllWarehouses(target.Name) {
			dst = appendSetting(dst, target.Name, w.findSetting(target.Name, isAdmitted))
		}
	}
	for _, name := range w.routing.OtherWarehouses {
		dst = appendSetting(dst, name, falseSetting)
	}
	dst = appendSetting(dst, config.AllWarehouses, w.findWarehousesSetting(admitsWarehouse))
	return append(dst, '}')
}

var (
	trueSetting          = []byte("true")
	falseSetting         = []byte("false")
	allWarehousesSetting = []byte(`{"all":true}`)
	noWarehousesSetting  = []byte(`{"all":false}`)
)

func (w *Writer) isAdmitted(target config.Integration, own []byte) bool {
	if string(own) == "{}" {
		return true
	}
	getNoHeader := func(string) []byte { return nil }
	return event.Admits(event.Integration{Name: target.Name, IsWarehouse: target.IsWarehouse}, getNoHeader, w.probe)
}

// findSetting keeps the event's own options for an admitted integration.
func (w *Writer) findSetting(name string, isAdmitted bool) []byte {
	if !isAdmitted {
		return falseSetting
	}
	if options := w.findOwnSetting(name); eventjson.IsObject(options) {
		return options
	}
	return trueSetting
}

// findWarehousesSetting keeps the event's own selection among warehouses. "All": false does not exclude them.
func (w *Writer) findWarehousesSetting(admitsWarehouse bool) []byte {
	if !admitsWarehouse {
		return noWarehousesSetting
	}
	if selection := w.findOwnSetting(config.AllWarehouses); eventjson.IsObject(selection) {
		return selection
	}
	return allWarehousesSetting
}

// findOwnSetting compares names as [event.Admits] does.
func (w *Writer) findOwnSetting(name string) (setting []byte) {
	for ownName, ownSetting := range w.ownSettings.Members() {
		if eventjson.NormalizeName(string(ownName)) == eventjson.NormalizeName(name) {
			setting = ownSetting
		}
	}
	return setting
}

func appendSetting(dst []byte, name string, setting []byte) []byte {
	dst = append(dst, ',')
	dst = eventjson.AppendQuoted(dst, name)
	dst = append(dst, ':')
	return append(dst, setting...)
}
