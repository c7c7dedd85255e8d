package target_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/hookline/hookline/delivery/target"
	"github.com/hookline/hookline/delivery/target/targettest"
)

// BenchmarkRendering words and splits a message for each kind. Its larger sizes are ten times apart, so
// that work that is not linear shows as a fall in MB/s.
func BenchmarkRendering(b *testing.B) {
	const logLine = "2026-03-02T09:10:02Z WARN pod=check_out-7 <nil> retry #3 for ann@example.com at https://api.example.com/v1?a=1&b=[2]\n"
	fill := func(piece string, size int) string {
		return strings.ToValidUTF8(strings.Repeat(piece, size/len(piece)+1)[:size], "")
	}
	shapes := map[string]func(size int) target.Message{
		"answer":   func(size int) target.Message { return saying(fill(targettest.LongAnswer()+"\n\n", size)) },
		"unspaced": func(size int) target.Message { return saying(fill("磁盘已满请清理日志", size)) },
		"value": func(size int) target.Message {
			message := saying("Log: " + fill(logLine, size))
			message.Pieces = []uint32{5, uint32(size)}
			return message
		},
	}
	for _, kind := range target.Kinds() {
		keys := "type: " + kind
		if row, ok := contracts[kind]; ok {
			keys = row.start(b).Keys
		}
		to, err := load(b, keys, contracts[kind].to, `template: "**{route}**\n\n{text}"`)
		if err != nil {
			b.Fatal(err)
		}
		for _, shape := range slices.Sorted(maps.Keys(shapes)) {
			for _, size := range []int{1_000, 50_000, 500_000} {
				message := shapes[shape](size)
				b.Run(fmt.Sprintf("%s/%s/%dKB", kind, shape, size/1000), func(b *testing.B) {
					b.SetBytes(int64(size))
					b.ReportAllocs()
					for b.Loop() {
						to.Texts(message)
					}
				})
			}
		}
	}
}
