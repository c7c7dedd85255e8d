package tool

import (
	"crypto/sha256"
	"fmt"
	"regexp"
)

const maxName = 64

var unfitInName = regexp.MustCompile(`[^A-Za-z0-9_-]`)

func isFit(name string) bool {
	return name != "" && len(name) <= maxName && !unfitInName.MatchString(name)
}

// offeredName is SET_TOOL. One that had to be changed ends in a hash of the original, so that it stays
// apart from the others, whichever of them are offered beside it.
func offeredName(set, tool string) string {
	name := set + "_" + tool
	if isFit(name) {
		return name
	}
	sum := sha256.Sum256([]byte(set + "\x00" + tool))
	suffix := fmt.Sprintf("_%x", sum[:4])
	return fmt.Sprintf("%.*s%s", maxName-len(suffix), unfitInName.ReplaceAllString(name, "_"), suffix)
}
