package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/hookline/hookline/dlq"
)

const exportPath = "/v1/dlq/export"

// exportLetters differs from answerEach in that it leaves a payload's < and & as they were sent.
func (a *API) exportLetters(w http.ResponseWriter, r *http.Request) error {
	request, err := readLetterQuery(r)
	if err != nil {
		return err
	}
	exported := 0
	defer func() {
		if exported > 0 {
			a.record(r, "export", fmt.Sprintf("%s (%s)", dlq.Count(exported), request.Selection))
		}
	}()
	lines := json.NewEncoder(w)
	lines.SetEscapeHTML(false)
	w.Header().Set("Content-Type", "application/x-ndjson")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	for letter, err := range a.Letters.Export(r.Context(), request.Selection) {
		if err != nil && exported == 0 {
			return err
		}
		if err != nil || lines.Encode(letter) != nil {
			a.Log.Warn().Err(err).Msg("an export of dead letters broke off")
			panic(http.ErrAbortHandler)
		}
		exported++
	}
	return nil
}

// ExportLetters writes the selected dead letters whole, one a line.
func (c *Client) ExportLetters(ctx context.Context, selection dlq.Selection, to io.Writer) error {
	response, err := c.send(ctx, http.MethodGet, exportPath+"?"+letterQuery(dlq.Request{Selection: selection}), nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if _, err := io.Copy(to, response.Body); err != nil {
		return fmt.Errorf("the export broke off, and is not whole: %w", err)
	}
	return nil
}

func (a *API) importLetters(w http.ResponseWriter, r *http.Request) error {
	// The file is read as it is stored, which may outlast the port's deadline.
	_ = http.NewResponseController(w).SetReadDeadline(time.Time{})
	totals, err := a.Letters.Import(r.Context(), r.Body)
	if totals.Added+totals.Replaced > 0 {
		a.record(r, "import", fmt.Sprintf("%s (%d added, %d replaced)", dlq.Count(totals.Added+totals.Replaced), totals.Added, totals.Replaced))
	}
	// A caller that is still sending would not hear the answer.
	_, _ = io.Copy(io.Discard, r.Body)
	if err != nil {
		return err
	}
	return answer(w, http.StatusOK, totals)
}

// ImportLetters stores the dead letters of an export.
func (c *Client) ImportLetters(ctx context.Context, file io.Reader) (dlq.Imported, error) {
	uploader, client := *c, *c.HTTP
	uploader.HTTP, client.Transport = &client, upload{cmp.Or(client.Transport, http.DefaultTransport), file}
	return call[dlq.Imported](ctx, &uploader, http.MethodPost, "/v1/dlq/import", nil)
}

// upload streams a file of any size as the body of a request.
type upload struct {
	next http.RoundTripper
	file io.Reader
}

func (u upload) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Body, r.GetBody, r.ContentLength = io.NopCloser(u.file), nil, -1
	r.Header.Set("Content-Type", "application/x-ndjson")
	return u.next.RoundTrip(r)
}
