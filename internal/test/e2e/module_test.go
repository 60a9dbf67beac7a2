package e2e

import (
	"testing"

	"seawall/internal/test/rig"
	"seawall/internal/test/rig/browser"
)

// These scenarios take each path through the module. `make test-module` runs all the others too.
func TestThroughTheModule(t *testing.T) {
	rig.UseModule(t)
	t.Parallel()
	runScenarios(t,
		TestSmoke, TestTokenAdmits, TestHostileBytesPassNoGuard, TestClientsCannotNameThemselves, TestCORS, TestGRPCCallers,
		TestLimitBehindATrustedProxy, TestOnlyBypassesGoAroundSeawall, TestAppsQueueAndEnterInTurn, TestOriginEndsSessionsOnNamedPaths,
		TestHitRepeatsTheResponse, TestRevalidation, TestCutResponseIsNeverStored, TestWaiterThatHangsUpLeavesTheQueue, TestRangeOnAMiss,
		TestNoCDNSharesWhatIsPrivate, TestClientsThatReadNothingCostEnvoyLittle, TestLargeHitOverHTTP2IsLikeAnyOther,
		TestEachKindOfRequestOverHTTP2, TestTrailersPassBothWays, TestWebSocketAfterAWait, TestHEADGetsNoBody, TestEmptyHeadersAreKept,
		TestLargeUploadsWaitAndArriveWhole, TestReloadDropsNothing, TestShutdownAnswersTheHeld, TestHealthMetricsAndLogs,
		TestTheOriginOrTheOperatorEndsTheSale, TestAnEdgeWithAllThatProductionNeeds, TestThoseWithoutASessionGiveWay, TestAPortInForwardedForKeepsClientsApart,
		TestARoomIsMadeForTheWholeFleet, TestDoctorNamesTheFrontEnd, coreOfTheBuffer, aPageThatWaitsInChromium,
	)
}

func TestThroughTheModuleInTheOldestEnvoy(t *testing.T) {
	rig.UseOldestModule(t)
	t.Parallel()
	runScenarios(t, TestGRPCCallers, TestTrailersPassBothWays, TestWebSocketAfterAWait, TestShutdownAnswersTheHeld, TestDoctorNamesTheFrontEnd)
}

func coreOfTheBuffer(t *testing.T) {
	onOneBroker(t, map[string]func(*testing.T, topic){
		"guards": testWriteGuards, "sizes": testWritesAtTheirLimit, "protocols": testWritesByEachProtocol, "wait": testWaitForResponse,
	})
}

func aPageThatWaitsInChromium(t *testing.T) {
	t.Parallel()
	s := startCheckout(t, true, "capacity: 1")
	inside := arrive(t, s.Client).is("admitted")
	tab := browser.Chromium.Open(t, browser.Options{}).Visit(s.URL("shop.example") + "/buy").Shows("ahead of you")
	inside.leave()
	tab.Shows("GET /buy")
}
