package transfer

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"google.golang.org/protobuf/encoding/protojson"
)

const (
	// rememberedBytes of keys may come in any order. Past that, only order can
	// show in bounded memory that no row comes twice.
	rememberedBytes = 16 << 20
	keyOverhead     = 48
	// maxLineCells keeps a line within a request's 100,000 mutations.
	maxLineCells = 50_000
)

// Reader reads an export, and checks its form.
type Reader struct {
	// Table is the schema in the header.
	Table *adminpb.Table

	name    string
	scanner *bufio.Scanner
	number  int
	counts  Counts

	key, highest []byte
	// versions are those of the present row.
	versions   map[version]struct{}
	keyLines   map[string]int
	remembered int
}

type version struct {
	family, qualifier string
	micros            int64
}

// part is the cells of one line.
type part struct {
	number int
	key    []byte
	cells  []cell
}

// NewReader reads the header. The name is for errors.
func NewReader(name string, in io.Reader) (*Reader, error) {
	r := &Reader{Table: new(adminpb.Table), name: name, keyLines: map[string]int{}}
	r.scanner = bufio.NewScanner(transform.NewReader(in, unicode.BOMOverride(transform.Nop)))
	r.scanner.Buffer(make([]byte, 64<<10), maxLineBytes)
	r.scanner.Split(splitLines())
	text, err := r.nextLine()
	if errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%s is empty", name)
	} else if err != nil {
		return nil, err
	}
	var h header
	// The version comes first, since a later one may have keys unknown here.
	switch err := json.Unmarshal(text, &h, json.MatchCaseInsensitiveNames(true)); {
	case !strings.EqualFold(h.Format, formatName):
		return nil, r.errorf(`the first line must be the header that tepui export writes, {"format":%q,...}`, formatName)
	case err == nil && h.Version != formatVersion:
		return nil, r.errorf("the file has version %d, and this release reads only version %d", h.Version, formatVersion)
	}
	if err := decode(r, text, &h); err != nil {
		return nil, err
	}
	if err := protojson.Unmarshal(h.Table, r.Table); err != nil {
		return nil, r.errorf(`"table": %w`, err)
	}
	return r, nil
}

// splitLines is bufio.ScanLines without its search of a long line from the
// start after every read.
func splitLines() bufio.SplitFunc {
	searched := 0
	return func(data []byte, atEOF bool) (int, []byte, error) {
		if !atEOF && bytes.IndexByte(data[searched:], '\n') < 0 {
			searched = len(data)
			return 0, nil, nil
		}
		searched = 0
		return bufio.ScanLines(data, atEOF)
	}
}

func (r *Reader) errorf(format string, args ...any) error {
	return r.errorAt(r.number, fmt.Errorf(format, args...))
}

func (r *Reader) errorAt(number int, err error) error {
	return fmt.Errorf("%s:%d: %w", r.name, number, err)
}

func (r *Reader) nextLine() ([]byte, error) {
	for r.scanner.Scan() {
		if r.number++; len(bytes.TrimSpace(r.scanner.Bytes())) > 0 {
			return r.scanner.Bytes(), nil
		}
	}
	if errors.Is(r.scanner.Err(), bufio.ErrTooLong) {
		return nil, r.errorAt(r.number+1, fmt.Errorf("the line is longer than %d MiB", maxLineBytes>>20))
	}
	return nil, cmp.Or(r.scanner.Err(), io.EOF)
}

var (
	strict = json.JoinOptions(json.RejectUnknownMembers(true), json.MatchCaseInsensitiveNames(true))
	wanted = map[reflect.Type]string{
		reflect.TypeFor[string]():     "a string in quotes",
		reflect.TypeFor[int64]():      "a whole number",
		reflect.TypeFor[int]():        "a whole number",
		reflect.TypeFor[bool]():       "true or false",
		reflect.TypeFor[[]byte]():     "a string in base64",
		reflect.TypeFor[[]lineCell](): "a list of cells",
	}
)

func decode[T header | line](r *Reader, text []byte, into *T) error {
	err := json.Unmarshal(text, into, strict)
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok {
		if errors.Is(err, json.ErrUnknownName) {
			return r.errorf("unknown key %.80q", semantic.JSONPointer.LastToken())
		}
		return r.errorf("%s must be %s", cmp.Or(string(semantic.JSONPointer), "the line"), cmp.Or(wanted[semantic.GoType], "an object"))
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return r.errorf("not valid JSON at byte %d: %w", syntax.ByteOffset+1, syntax.Err)
	}
	return err
}

// next returns io.EOF after a sound end line.
func (r *Reader) next() (*part, error) {
	text, err := r.nextLine()
	if errors.Is(err, io.EOF) {
		return nil, r.errorf(`the file stops without its last line, {"end":{}}, so it may have been cut short`)
	} else if err != nil {
		return nil, err
	}
	var l line
	if err := decode(r, text, &l); err != nil {
		return nil, err
	}
	if l.End != nil {
		return nil, r.finish(&l)
	}
	p := &part{number: r.number, cells: make([]cell, len(l.Cells))}
	if p.key, err = unspell("key", l.Key, l.KeyBase64); err == nil {
		err = r.enter(p.key, l.Continued)
	}
	if err != nil {
		return nil, r.errorAt(r.number, err)
	}
	if len(l.Cells) == 0 || len(l.Cells) > maxLineCells {
		return nil, r.errorf(`"cells" must have 1 to %d elements; a row can go on in lines marked "continued"`, maxLineCells)
	}
	for i := range l.Cells {
		if p.cells[i], err = r.cell(&l.Cells[i]); err != nil {
			return nil, r.errorf("/cells/%d: %w", i, err)
		}
	}
	r.counts.Cells += int64(len(p.cells))
	return p, nil
}

func (r *Reader) enter(key []byte, continued bool) error {
	switch {
	case len(key) == 0:
		return errors.New("a row key cannot be empty")
	case continued && !bytes.Equal(key, r.key):
		return errors.New(`a line marked "continued" must have the key of the line before`)
	case continued:
		return nil
	case r.keyLines[string(key)] > 0:
		return fmt.Errorf("the row %.80q is also on line %d", key, r.keyLines[string(key)])
	case bytes.Compare(key, r.highest) > 0:
		r.highest = key
	case r.remembered > rememberedBytes:
		return fmt.Errorf("the row %.80q is repeated or out of order; a file this large must be sorted by key", key)
	}
	if r.remembered += len(key) + keyOverhead; r.remembered <= rememberedBytes {
		r.keyLines[string(key)] = r.number
	}
	r.key, r.versions = key, map[version]struct{}{}
	r.counts.Rows++
	return nil
}

func (r *Reader) cell(in *lineCell) (cell, error) {
	qualifier, qualifierErr := unspell("qualifier", in.Qualifier, in.QualifierBase64)
	value, valueErr := unspell("value", in.Value, in.ValueBase64)
	switch err := cmp.Or(qualifierErr, valueErr); {
	case err != nil:
		return cell{}, err
	case in.Micros == nil || *in.Micros < 0:
		return cell{}, errors.New(`"timestamp_micros" is needed, and cannot be negative`)
	case r.Table.ColumnFamilies[in.Family] == nil:
		return cell{}, fmt.Errorf("the header has no family %.80q", in.Family)
	}
	// Text such as "12345678" is not the number that it looks like.
	if aggregate := r.Table.ColumnFamilies[in.Family].GetValueType().GetAggregateType(); aggregate != nil &&
		(len(in.ValueBase64) == 0 || len(value) != 8 && aggregate.GetHllppUniqueCount() == nil) {
		return cell{}, fmt.Errorf(`the family %q aggregates, so its cells need "value_base64" with 8 bytes or a sketch`, in.Family)
	}
	v := version{in.Family, string(qualifier), *in.Micros}
	if _, ok := r.versions[v]; ok {
		return cell{}, fmt.Errorf("the row already has a cell %s:%.80s at %d", v.family, v.qualifier, v.micros)
	}
	r.versions[v] = struct{}{}
	return cell{in.Family, qualifier, value, *in.Micros}, nil
}

func (r *Reader) finish(l *line) error {
	differs := func(stated *int64, found int64) bool { return stated != nil && *stated != found }
	if !reflect.DeepEqual(l, &line{End: l.End}) {
		return r.errorf(`"end" needs a line of its own`)
	}
	if differs(l.End.Rows, r.counts.Rows) || differs(l.End.Cells, r.counts.Cells) {
		return r.errorf(`the file has %d rows and %d cells, which is not what this line says; if you edited the file, make it {"end":{}}`,
			r.counts.Rows, r.counts.Cells)
	}
	_, err := r.nextLine()
	if err == nil {
		return r.errorf("the file goes on after its end line")
	}
	return err
}

// Check reads the rest of the file, and writes nothing.
func (r *Reader) Check() error {
	for {
		if _, err := r.next(); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}
