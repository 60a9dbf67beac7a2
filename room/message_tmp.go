package room

// Message returns the operator's message, and its translations by BCP 47 tag.
func (l *Line) Message() (string, map[string]string) { return l.view.Load().settings.Message, nil }
