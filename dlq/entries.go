package dlq

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxEntryBytes is room for the largest payload with its answer and history.
const maxEntryBytes = 64 << 20

// entry is the text of one letter, and the line on which it begins.
type entry struct {
	line int
	text []byte
}

// entries yields each line that is not blank. It also takes a letter over several lines, as jq prints it without -c.
func entries(file io.Reader) iter.Seq2[entry, error] {
	return func(yield func(entry, error) bool) {
		lines := &lineReader{Reader: bufio.NewReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))}
		for lines.err == nil {
			next := entry{line: lines.read + 1}
			next.text = bytes.TrimSpace(lines.entry())
			if lines.err != nil && !errors.Is(lines.err, io.EOF) {
				yield(next, lines.err)
			} else if len(next.text) > 0 && !yield(next, nil) {
				return
			}
		}
	}
}

type lineReader struct {
	*bufio.Reader
	read int
	err  error
}

func (r *lineReader) entry() []byte {
	text := r.appendLine(nil)
	for open := string(bytes.TrimSpace(text)) == "{"; open && r.err == nil; {
		// A letter that lacks its end must not swallow the next.
		first, _ := r.Peek(1)
		if string(first) == "{" {
			break
		}
		open = string(first) != "}"
		text = r.appendLine(text)
	}
	return text
}

func (r *lineReader) appendLine(text []byte) []byte {
	r.read++
	for len(text) <= maxEntryBytes {
		part, err := r.ReadSlice('\n')
		if text = append(text, part...); !errors.Is(err, bufio.ErrBufferFull) {
			r.err = err
			return text
		}
	}
	r.err = fmt.Errorf("a letter may be %d MiB at most", maxEntryBytes>>20)
	return nil
}
