//go:build shared

package sender_test

import (
	"os"
	"regexp"
	"testing"
)

// PagerDuty's vector is a long fixture of its own client, so it is read in place.
func TestPagerDutyPublishedVector(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../../shared/reference/senders.md")
	if err != nil {
		t.Fatal(err)
	}
	found := regexp.MustCompile(`\*\*PagerDuty\*\*.*\s+secret +(.*)\s+body +(.*)\s+header +(.*)`).FindStringSubmatch(string(page))
	if found == nil {
		t.Fatal("the page has no PagerDuty vector")
	}
	checkVectors(t, vector{kinds: "pagerduty", secret: found[1], body: found[2], header: headers("X-PagerDuty-Signature", found[3])})
}
