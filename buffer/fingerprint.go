package buffer

import (
	"bytes"
	"crypto/sha256"
	"io"
	"mime"
	"mime/multipart"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"seawall/internal/web"
)

// fingerprint returns a hash of what the request means, which tells a repeat from a reuse of its key.
func (w *Write) fingerprint() string {
	body, err := meaning(w.Request.Header.Get("content-type"), w.Body)
	if err != nil {
		body = w.Body
	}
	return w.fingerprintOf(body)
}

// exactFingerprint is the fingerprint that the first release stored.
func (w *Write) exactFingerprint() string { return w.fingerprintOf(w.Body) }

func (w *Write) fingerprintOf(body []byte) string {
	sum := sha256.Sum256(body)
	return digest(w.Request.Method, web.Hostname(w.Request.Host), w.Request.Target, string(sum[:]))
}

// meaning returns a body without what a client may change when it encodes the same data again: the
// boundary of a multipart form, the order of a form's or an object's names, spaces and escapes.
func meaning(contentType string, body []byte) ([]byte, error) {
	switch mediaType, parameters, _ := mime.ParseMediaType(contentType); {
	case strings.HasPrefix(mediaType, "multipart/"):
		return multipartMeaning(multipart.NewReader(bytes.NewReader(body), parameters["boundary"]))
	case mediaType == web.FormType:
		fields, err := url.ParseQuery(string(body))
		return []byte(fields.Encode()), err
	case mediaType == "application/json", strings.HasSuffix(mediaType, "+json"):
		// Numbers stay as they are written, or two large IDs could be taken for one.
		value := jsontext.Value(body).Clone()
		err := value.Format(jsontext.ReorderRawObjects(true), jsontext.AllowDuplicateNames(true))
		return value, err
	}
	return body, nil
}

func multipartMeaning(parts *multipart.Reader) (digests []byte, _ error) {
	for {
		part, err := parts.NextRawPart()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF means that the body is cut off
			return digests, nil
		}
		if err != nil {
			return nil, err
		}
		content, err := io.ReadAll(part)
		if err != nil {
			return nil, err
		}
		digests = append(digests, digest(part.Header.Get("Content-Disposition"), part.Header.Get("Content-Type"), string(content))...)
	}
}
