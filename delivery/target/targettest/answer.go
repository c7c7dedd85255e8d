package targettest

import (
	"fmt"
	"strings"
	"testing"
)

const steps = 64

// LongAnswer is over 9,000 characters of Markdown, with code, emoji and "disk < 5%".
func LongAnswer() string {
	var answer strings.Builder
	answer.WriteString("# Disk alert on db1\n\n")
	for i := range steps {
		fmt.Fprintf(&answer, "Step%03d found **disk < 5%%** & inodes > 90%% on `db_%d` 👩‍👩‍👧‍👦 while the *nightly* backup ran 🔥 in Zürich.\n\n", i, i)
		if i%16 == 8 {
			answer.WriteString("```sh\n")
			for line := range 16 {
				fmt.Fprintf(&answer, "df%03d /var | awk '$4 < 5 && $2 > 0' # *_x_*\n", i+line)
			}
			answer.WriteString("```\n\n")
		}
	}
	return answer.String() + "TheEnd"
}

// TextOf is what a reader sees of the posts, one after another.
func TextOf(posts []Post) string {
	var text strings.Builder
	for _, post := range posts {
		text.WriteString(post.Text + "\n")
	}
	return text.String()
}

// WantLongAnswer fails the test unless text has all of [LongAnswer] once, and in order.
func WantLongAnswer(t testing.TB, text string) {
	t.Helper()
	// A part may end between any two words, and some services show code with spaces that do not break.
	rest := strings.Join(strings.Fields(text), " ")
	all := rest
	next := func(phrases ...string) {
		t.Helper()
		for _, phrase := range phrases {
			var found bool
			if _, rest, found = strings.Cut(rest, phrase); !found {
				t.Fatalf("%q is missing or out of order in:\n%s", phrase, text)
			}
		}
	}
	next("Disk alert on db1")
	for i := range steps {
		next(fmt.Sprintf("Step%03d found", i), "disk < 5%", "& inodes > 90%", fmt.Sprint("db_", i), "👩‍👩‍👧‍👦", "nightly", "🔥 in Zürich.")
		for line := 0; i%16 == 8 && line < 16; line++ {
			next(fmt.Sprintf("df%03d /var | awk '$4 < 5 && $2 > 0' # *_x_*", i+line))
		}
	}
	if next("TheEnd"); strings.Count(all, "Step") != steps || strings.Count(all, "awk") != steps {
		t.Errorf("something is repeated in:\n%s", text)
	}
}
