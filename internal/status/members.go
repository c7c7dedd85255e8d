package status

import (
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

func groupingWait(count int) Wait {
	return Wait{
		Reason: Grouping,
		Text:   fmt.Sprintf("%s %s to be grouped.", humanize.Comma(int64(count)), english.PluralWord(count, "event waits", "events wait")),
		Next:   "A key's events run once its coalesce window is over, and its last run has ended.",
	}
}
