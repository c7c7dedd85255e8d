package markup_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/hookline/hookline/delivery/markup"
)

func FuzzParse(f *testing.F) {
	for pieces := range slices.Chunk(allPieces, 12) {
		f.Add(strings.Join(pieces, "a"), uint8(len(pieces[0])))
	}
	f.Fuzz(func(t *testing.T, source string, size uint8) {
		document := markup.Parse(source)
		for _, s := range services {
			s.deliver(t, document, markup.Limit{Max: 64 + int(size), Unit: markup.Unit(size % 4)})
		}
	})
}

func FuzzComposer(f *testing.F) {
	f.Add("here", "> *a*\n/close", uint8(2))
	f.Add("\ufdd01\ufdd1", "|a|\n|-|\n|@b|", uint8(9))
	f.Fuzz(func(t *testing.T, text, markdown string, place uint8) {
		var c markup.Composer
		document := c.Parse(fmt.Sprintf(places[int(place)%len(places)], c.Text(text), c.Markdown(markdown)))
		for _, s := range services {
			s.deliver(t, document, markup.Limit{Max: 200, Unit: markup.UTF16})
		}
	})
}
