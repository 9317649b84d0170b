package schema

import (
	"fmt"
	"strings"
)

// MissingFieldHint describes the first event that a run rejected for lack of a field. It is immutable.
type MissingFieldHint struct {
	Field string `json:"field"`
	// Members are the names of the event's top-level members.
	Members []string `json:"members"`
	// Fix names the flag or mapping to add.
	Fix string `json:"fix"`
}

// DescribeEvent names the missing field and the event's members.
func (h *MissingFieldHint) DescribeEvent() string {
	if len(h.Members) == 0 {
		return fmt.Sprintf("%s, in an event with no members", h.Field)
	}
	return fmt.Sprintf("%s, in an event with the members %s", h.Field, strings.Join(h.Members, ", "))
}
