package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"time"

	"github.com/hookline/hookline/dlq"
	"github.com/hookline/hookline/internal/bus"
	"github.com/hookline/hookline/internal/fault"
)

// LetterAPI is the API's part for dead letters.
type LetterAPI struct {
	Letters *dlq.Queue
}

func (a *API) letterRoutes(mux mux) {
	mux.Handle("GET /v1/dlq", endpoint(a.listLetters))
	mux.Handle("GET /v1/dlq/{id}", endpoint(a.showLetter))
	mux.Handle("POST /v1/dlq/redrive", endpoint(a.redrive))
}

// letterRefusal turns the errors about dead letters that are the request's fault into refusals.
func letterRefusal(err error) error {
	if errors.Is(err, bus.ErrNoLetter) {
		return Refuse(http.StatusNotFound, "%v; `hookline dlq list` shows the ids", err)
	}
	return err
}

func filterQuery(f dlq.Filter) url.Values {
	query := url.Values{"route": {f.Route}, "stage": {string(f.Stage)}, "target": {f.Target}, "cause": {string(f.Cause)}}
	for key, t := range map[string]time.Time{"since": f.Since, "until": f.Until} {
		if !t.IsZero() {
			query.Set(key, t.Format(time.RFC3339Nano))
		}
	}
	return query
}

func parseFilter(query url.Values) (dlq.Filter, error) {
	f := dlq.Filter{
		Route: query.Get("route"), Stage: dlq.Stage(query.Get("stage")), Target: query.Get("target"), Cause: fault.Cause(query.Get("cause")),
	}
	for key, t := range map[string]*time.Time{"since": &f.Since, "until": &f.Until} {
		if text := query.Get(key); text != "" && t.UnmarshalText([]byte(text)) != nil {
			return f, fmt.Errorf("%s: %q is not a time such as 2027-01-31T09:00:00Z", key, text)
		}
	}
	return f, f.Check()
}

// listLetters answers one letter a line.
func (a *API) listLetters(w http.ResponseWriter, r *http.Request) error {
	filter, err := parseFilter(r.URL.Query())
	if err != nil {
		return Refuse(http.StatusBadRequest, "%v", err)
	}
	w.Header().Set("Content-Type", "application/x-ndjson")
	lines, begun := json.NewEncoder(w), false
	for letter, err := range a.Letters.List(r.Context(), filter) {
		if err != nil && !begun {
			return err
		}
		if begun = true; err != nil || lines.Encode(letter) != nil {
			// Breaking the answer off keeps a part of the list from passing for the whole.
			panic(http.ErrAbortHandler)
		}
	}
	return nil
}

// Letters yields the dead letters that match, oldest first.
func (c *Client) Letters(ctx context.Context, filter dlq.Filter) iter.Seq2[dlq.Letter, error] {
	return func(yield func(dlq.Letter, error) bool) {
		response, err := c.send(ctx, http.MethodGet, "/v1/dlq?"+filterQuery(filter).Encode(), nil)
		if err != nil {
			yield(dlq.Letter{}, err)
			return
		}
		defer response.Body.Close()
		for lines := json.NewDecoder(response.Body); ; {
			var letter dlq.Letter
			switch err := lines.Decode(&letter); {
			case errors.Is(err, io.EOF):
				return
			case err != nil:
				yield(dlq.Letter{}, fmt.Errorf("the list broke off: %w; ask again", err))
				return
			case !yield(letter, nil):
				return
			}
		}
	}
}

func (a *API) showLetter(w http.ResponseWriter, r *http.Request) error {
	detail, err := a.Letters.Show(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	return answer(w, http.StatusOK, detail)
}

// Letter returns one dead letter whole.
func (c *Client) Letter(ctx context.Context, id string) (dlq.Detail, error) {
	return call[dlq.Detail](ctx, c, http.MethodGet, "/v1/dlq/"+url.PathEscape(id), nil)
}

func (a *API) redrive(w http.ResponseWriter, r *http.Request) error {
	selection, err := decode[dlq.Selection](w, r)
	if err != nil {
		return err
	}
	if err := selection.Check(); err != nil {
		return Refuse(http.StatusBadRequest, "%v", err)
	}
	totals, err := a.Letters.Redrive(r.Context(), selection)
	if err != nil {
		return err
	}
	a.record(r, "redrive", fmt.Sprintf("%d dead letters", totals.Redriven))
	return answer(w, http.StatusOK, totals)
}

// Redrive returns the selected letters to the stages that they failed in.
func (c *Client) Redrive(ctx context.Context, selection dlq.Selection) (dlq.Redriven, error) {
	return call[dlq.Redriven](ctx, c, http.MethodPost, "/v1/dlq/redrive", selection)
}
