package target

// Texts is what Send would post for a message, without the service.
func (t *Target) Texts(message Message) []string {
	if t.service.split == nil {
		return []string{t.wording.text(message)}
	}
	_, texts := t.render(message)
	return texts
}
