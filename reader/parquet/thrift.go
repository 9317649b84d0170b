package parquet

import (
	"fmt"

	"github.com/parquet-go/parquet-go/encoding/thrift"
)

// maxThriftDepth is well above the nesting of Parquet's metadata.
const maxThriftDepth = 32

var compactProtocol thrift.CompactProtocol

// thriftScanner validates encoded metadata before the library decodes it, because the library's recursion has no
// limit and a stack overflow would end the process.
type thriftScanner struct {
	input thrift.BytesReader
	// listItemCount counts the structs in lists, each of which the decoder allocates.
	listItemCount int
}

// scanThrift returns the length of the struct at the start of data, and the number of structs in its lists.
func scanThrift(data []byte) (length, listItemCount int, err error) {
	scanner := thriftScanner{input: compactProtocol.NewReaderFromBytes(data)}
	err = scanner.skipStruct(0)
	return scanner.input.BytesRead(), scanner.listItemCount, err
}

// decodeThrift decodes a struct that scanThrift has accepted. The result refers to data.
func decodeThrift(data []byte, result any) error {
	return thrift.NewDecoder(compactProtocol.NewReaderFromBytes(data)).Decode(result)
}

func (s *thriftScanner) skipStruct(depth int) error {
	for {
		field, err := s.input.ReadField()
		if err != nil || field.Type == thrift.STOP {
			return err
		}
		if field.Type == thrift.TRUE || field.Type == thrift.FALSE { // the type is the value
			continue
		}
		if err := s.skipValue(field.Type, depth+1); err != nil {
			return err
		}
	}
}

func (s *thriftScanner) skipValue(valueType thrift.Type, depth int) (err error) {
	if depth > maxThriftDepth {
		return fmt.Errorf("the metadata nests deeper than the limit of %d levels", maxThriftDepth)
	}
	switch valueType {
	case thrift.TRUE, thrift.FALSE, thrift.I8:
		_, err = s.input.ReadInt8()
	case thrift.I16, thrift.I32, thrift.I64:
		_, err = s.input.ReadInt64()
	case thrift.DOUBLE:
		_, err = s.input.ReadFloat64()
	case thrift.BINARY:
		_, err = s.input.ReadBytes()
	case thrift.STRUCT:
		err = s.skipStruct(depth)
	case thrift.LIST:
		err = s.skipList(depth)
	default:
		err = fmt.Errorf("unexpected Thrift type %d", valueType)
	}
	return err
}

func (s *thriftScanner) skipList(depth int) error {
	list, err := s.input.ReadList()
	if err != nil {
		return err
	}
	for range list.Size {
		if err := s.skipValue(list.Type, depth+1); err != nil {
			return err
		}
	}
	if list.Type == thrift.STRUCT {
		s.listItemCount += int(list.Size)
	}
	return nil
}
