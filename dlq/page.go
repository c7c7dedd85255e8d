package dlq

import "context"

// Page is some of the selected letters, oldest first.
type Page struct {
	Letters []Letter `json:"letters"`
	// Next is set if there are more. As after, it leads to them, whichever letters go meanwhile.
	Next uint64 `json:"next,omitempty"`
}

// Page reads no letter before its own, so a late page is as quick as the first.
func (q *Queue) Page(ctx context.Context, selection Selection, after uint64, size int) (Page, error) {
	fixed, err := q.fix(ctx, selection)
	if err != nil {
		return Page{}, err
	}
	page := Page{Letters: []Letter{}}
	for letter, err := range q.letters(ctx, fixed, after) {
		if err != nil {
			return Page{}, err
		}
		if len(page.Letters) == size {
			page.Next = after
			break
		}
		page.Letters, after = append(page.Letters, letterOf(letter.DeadLetter)), letter.Sequence
	}
	return page, nil
}
