package receiptstore

import "testing"

func TestReceiptsOfTheFirstRelease(t *testing.T) {
	for text, want := range map[string]string{
		"queued": Queued, "done 201": Done, "failed 403": Failed, "failed 302": InDoubt, "failed 500": InDoubt, "failed 0": InDoubt,
		"failed 500 1800000000000": Failed, "": Unknown,
	} {
		if got := parseOutcome("R", text); got.State != want {
			t.Errorf("%q is %+v", text, got)
		}
	}
}
