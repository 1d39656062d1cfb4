package filter

import (
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"

	"github.com/recapito/recapito/internal/celjson"
)

// Input is one event plus the cost budget that its filters share. It is not safe for concurrent use.
type Input struct {
	eventType ref.Val
	tags      []string
	text      []byte
	data      ref.Val // nil until a filter reads data
	meter     meter
}

// NewInput wraps an event whose data is valid JSON.
func NewInput(eventType string, data []byte, tags ...string) *Input {
	return &Input{eventType: types.String(eventType), tags: tags, text: data, meter: newMeter(len(data))}
}

// activation adapts Input to interpreter.Activation.
type activation Input

func (v *activation) Parent() interpreter.Activation { return nil }

func (v *activation) ResolveName(name string) (any, bool) {
	switch name {
	case "type":
		return v.eventType, true
	case "tags":
		return types.NewStringList(types.DefaultTypeAdapter, v.tags), true
	case "data":
		if v.data == nil {
			v.data = celjson.Decode(v.text)
		}
		return v.data, true
	case meterVariable:
		return &v.meter, true
	}
	return nil, false
}
