package dlq

import "testing"

func TestAQuoteIsMarkedAsCutOnlyIfItIs(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"a\n\nb": "a b", "磁盘已满": "磁盘已满", "磁盘已满了": "磁盘已满…", "a         b": "a…",
	} {
		if got := oneLine(text, 4); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}
