package payload

import (
	"bytes"
	"hash/maphash"
	"slices"
)

// maxOpenKeys bounds the keys that survey remembers at once. Past it, the text is not called plain.
const maxOpenKeys = 1024

var keySeed = maphash.MakeSeed()

// survey checks in one pass what the grammar leaves open. It returns the offset of the first
// bracket past MaxDepth, or -1, and whether the text is plain: surely free of repeated keys and of
// surrogate escapes. Plain text is spared jsontext's strict check, which costs twice as much.
func survey(text []byte) (tooDeepAt int, plain bool) {
	var (
		keys      = make([]uint64, 0, maxOpenKeys) // hashes of the open objects' keys
		starts    = make([]int, 0, MaxDepth)       // where each open container's keys begin
		backslash = next(text, 0, '\\')
	)
	plain = true
	for i := 0; i < len(text); i++ {
		for i < len(text)-1 && text[i] == ' ' { // indentation is a fifth of some payloads
			i++
		}
		switch text[i] {
		case '"':
			end, escaped := next(text, i+1, '"'), false
			for ; backslash < end; backslash = next(text, backslash+2, '\\') {
				escaped, plain = true, plain && !opensSurrogate(text[backslash+1:])
				if backslash+1 == end {
					end = next(text, end+1, '"')
				}
			}
			if plain && precedesColon(text, end+1) {
				plain = !escaped && len(keys) < maxOpenKeys-1
				keys = append(keys, maphash.Bytes(keySeed, text[i:end]))
			}
			i = end
		case '{', '[':
			if len(starts) == MaxDepth {
				return i, false
			}
			starts = append(starts, len(keys))
		case '}', ']':
			if len(starts) == 0 {
				return -1, false
			}
			start := starts[len(starts)-1]
			plain = plain && distinct(keys[start:])
			keys, starts = keys[:start], starts[:len(starts)-1]
		}
	}
	return -1, plain
}

// next returns the offset of char at or after from, or the length of text.
func next(text []byte, from int, char byte) int {
	if from < len(text) {
		if distance := bytes.IndexByte(text[from:], char); distance >= 0 {
			return from + distance
		}
	}
	return len(text)
}

func precedesColon(text []byte, from int) bool {
	for from < len(text) && text[from] <= ' ' {
		from++
	}
	return from < len(text) && text[from] == ':'
}

// opensSurrogate takes what follows a backslash.
func opensSurrogate(escape []byte) bool {
	return len(escape) > 1 && escape[0] == 'u' && (escape[1] == 'd' || escape[1] == 'D')
}

func distinct(hashes []uint64) bool {
	slices.Sort(hashes)
	return len(slices.Compact(hashes)) == len(hashes)
}
