package protoyaml

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v4"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// A converter turns messages into YAML nodes. It keeps the first error.
type converter struct {
	orders map[protoreflect.MessageDescriptor][]protoreflect.FieldDescriptor
	err    error
}

func (c *converter) message(m protoreflect.Message) *yaml.Node {
	descriptor := m.Descriptor()
	if descriptor.ParentFile().Package() == "google.protobuf" {
		return c.wellKnown(m)
	}
	return mapping(c.fields(m))
}

// fields returns the keys and values of a message, in turn.
func (c *converter) fields(m protoreflect.Message) (pairs []*yaml.Node) {
	for _, field := range c.order(m.Descriptor()) {
		if m.Has(field) || isShownWhenZero(field) {
			pairs = append(pairs, plain(string(field.Name())), c.field(field, m.Get(field)))
		}
	}
	return pairs
}

// order remembers the result of printOrder, since a route table repeats a few types.
func (c *converter) order(message protoreflect.MessageDescriptor) []protoreflect.FieldDescriptor {
	if c.orders == nil {
		c.orders = map[protoreflect.MessageDescriptor][]protoreflect.FieldDescriptor{}
	}
	if c.orders[message] == nil {
		c.orders[message] = printOrder(message)
	}
	return c.orders[message]
}

func (c *converter) field(field protoreflect.FieldDescriptor, v protoreflect.Value) *yaml.Node {
	switch {
	case field.IsList():
		items := make([]*yaml.Node, v.List().Len())
		for i := range items {
			items[i] = c.value(field, v.List().Get(i))
		}
		return sequence(items)
	case field.IsMap():
		values := map[string]*yaml.Node{}
		for key, value := range v.Map().Range {
			values[key.String()] = c.value(field.MapValue(), value)
		}
		var pairs []*yaml.Node
		for _, key := range slices.Sorted(maps.Keys(values)) {
			pairs = append(pairs, text(key), values[key])
		}
		return mapping(pairs)
	default:
		return c.value(field, v)
	}
}

// value converts a singular field, or one item of a list or a map.
func (c *converter) value(field protoreflect.FieldDescriptor, v protoreflect.Value) *yaml.Node {
	switch field.Kind() {
	case protoreflect.MessageKind:
		return c.message(v.Message())
	case protoreflect.StringKind:
		return text(v.String())
	case protoreflect.EnumKind:
		if name := field.Enum().Values().ByNumber(v.Enum()); name != nil {
			return text(string(name.Name()))
		}
		return plain(v.String())
	case protoreflect.DoubleKind:
		return plain(decimal(v.Float()))
	case protoreflect.BoolKind, protoreflect.Int32Kind, protoreflect.Int64Kind,
		protoreflect.Uint32Kind, protoreflect.Uint64Kind:
		return plain(v.String())
	default:
		return c.fail(fmt.Errorf("%s is of the kind %v, which is not supported", field.FullName(), field.Kind()))
	}
}

// wellKnown converts the types to which the JSON mapping gives a form of their own.
func (c *converter) wellKnown(m protoreflect.Message) *yaml.Node {
	fields := m.Descriptor().Fields()
	switch known := m.Interface().(type) {
	case *anypb.Any:
		packed, err := known.UnmarshalNew()
		if err != nil {
			return c.fail(err)
		}
		typeURL := []*yaml.Node{text(typeKey), text(known.GetTypeUrl())}
		if _, isStruct := packed.(*structpb.Struct); isStruct {
			return mapping(append(typeURL, plain("value"), c.message(packed.ProtoReflect())))
		}
		return mapping(append(typeURL, c.fields(packed.ProtoReflect())...))
	case *durationpb.Duration:
		return plain(decimal(known.AsDuration().Seconds()) + "s")
	case *wrapperspb.BoolValue, *wrapperspb.UInt32Value, *wrapperspb.UInt64Value, *structpb.Struct, *structpb.ListValue:
		// Each of these is printed as its only field.
		return c.field(fields.Get(0), m.Get(fields.Get(0)))
	case *structpb.Value:
		if kind := m.WhichOneof(m.Descriptor().Oneofs().Get(0)); kind != nil && kind.Enum() == nil {
			return c.value(kind, m.Get(kind))
		}
		return plain("null")
	default:
		return c.fail(fmt.Errorf("the type %s is not supported", m.Descriptor().FullName()))
	}
}

func (c *converter) fail(err error) *yaml.Node {
	c.err = cmp.Or(c.err, err)
	return plain("null")
}

func decimal(number float64) string { return strconv.FormatFloat(number, 'f', -1, 64) }
