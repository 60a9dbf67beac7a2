package buffer

import (
	"testing"

	"seawall/internal/web"
)

func TestRetryThatMeansTheSameHasTheSameFingerprint(t *testing.T) {
	type body struct{ contentType, text string }
	multipart := func(boundary, seat string) body {
		return body{"multipart/form-data; boundary=" + boundary,
			"--" + boundary + "\r\nContent-Disposition: form-data; name=\"seat\"\r\n\r\n" + seat + "\r\n--" + boundary + "--\r\n"}
	}
	json, form := "application/json", web.FormType
	seen := map[string]int{}
	for group, same := range [][]body{
		{multipart("a", "A7"), multipart("----WebKitFormBoundary7MA4", "A7")},
		{multipart("a", "A8")},
		{{"multipart/form-data; boundary=a", "--a\r\ncut off"}},
		{{"multipart/form-data; boundary=a", "--a\r\ncut off too"}},
		{{json, `{"a":1,"b":"é"}`}, {json + "; charset=utf-8", "{ \"b\": \"\\u00e9\", \"a\": 1 }\n"}},
		{{json, `{"id":9007199254740993}`}}, {{json, `{"id":9007199254740992}`}},
		{{json, `[1,2]`}}, {{json, `[2,1]`}}, {{json, `[1,2] [3]`}}, {{json, "\"\xff\""}}, {{json, "\"\xfe\""}},
		{{form, "a=x+y&b=2"}, {form, "b=2&a=x%20y"}},
		{{form, "a=1&a=2"}}, {{form, "a=2&a=1"}}, {{form, "a=%zz"}}, {{form, "a=%zy"}},
	} {
		for i, b := range same {
			w := Write{Request: &web.Request{Method: "POST", Target: "/", Header: web.Header{{Name: "content-type", Value: b.contentType}}}, Body: []byte(b.text)}
			if earlier, ok := seen[w.fingerprint()]; ok != (i > 0) || ok && earlier != group {
				t.Errorf("%q is taken for the wrong write", b.text)
			}
			seen[w.fingerprint()] = group
		}
	}
}
