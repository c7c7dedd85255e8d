package sender

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// ErrBatch means that a request holds several events, which one answer could not account for.
var ErrBatch = errors.New("batches of CloudEvents are not taken; send one event a request")

// cloudEventAttribute finds an attribute in binary mode, or else in structured mode.
func cloudEventAttribute(name string) sources {
	return sources{{header: http.CanonicalHeaderKey("ce-" + name), decode: decodeAttribute}, {field: name}}
}

var quotedPair = regexp.MustCompile(`\\(.)`)

// decodeAttribute undoes a header's quoting and percent-encoding. It returns "" for a bad value.
func decodeAttribute(value string) string {
	if len(value) >= 2 && value[0] == '"' && value[len(value)-1] == '"' {
		value = quotedPair.ReplaceAllString(value[1:len(value)-1], "$1")
	}
	decoded, err := url.PathUnescape(value)
	if err != nil || !utf8.ValidString(decoded) {
		return ""
	}
	return decoded
}

// checkCloudEvent requires a binary event's headers, so that its data is never read as its attributes.
func checkCloudEvent(header http.Header) error {
	mode, structured := strings.CutPrefix(strings.ToLower(first(header, "Content-Type")), "application/cloudevents")
	if structured && strings.HasPrefix(mode, "-batch") {
		return ErrBatch
	}
	if structured {
		return nil
	}
	for _, name := range []string{"Ce-Id", "Ce-Source", "Ce-Type"} {
		if decodeAttribute(first(header, name)) == "" {
			return fmt.Errorf("the %s header is missing, or not percent-encoded UTF-8; "+
				"an event with its attributes in the body needs Content-Type: application/cloudevents+json", name)
		}
	}
	return nil
}

// chooseCloudEventMode sends a whole event in structured mode, and any other body as an event's data.
func chooseCloudEventMode(header http.Header, body []byte) {
	if gjson.GetBytes(body, "specversion").Exists() {
		clear(header)
		header.Set("Content-Type", "application/cloudevents+json")
		return
	}
	header.Set("Ce-Specversion", "1.0")
	header.Set("Ce-Source", "hookline")
	header.Set("Ce-Type", url.PathEscape(cmp.Or(header.Get("Ce-Type"), "test")))
}
