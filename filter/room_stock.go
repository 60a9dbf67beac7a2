package filter

import (
	"strings"

	"seawall/internal/web"
)

// stockHeader is how the origin says that a sale is sold out, with "none", or is so no longer, with "some".
const stockHeader = "seawall-stock"

func (c *call) reportsStock() bool { return c.route != nil && c.route.Config.ReportsStock.Name != "" }

// readStock tells the route's room what the origin's response says of the stock.
func (c *call) readStock(header web.Header) {
	if !c.reportsStock() || c.route.ReportsStock == nil {
		return
	}
	if stock := strings.ToLower(header.Get(stockHeader)); stock == "none" || stock == "some" {
		c.route.ReportsStock.Line.ReportStock(stock == "none")
	}
}

// hideStock returns the edits that keep that header from the client.
func (c *call) hideStock() web.Edits {
	if !c.reportsStock() {
		return web.Edits{}
	}
	return web.Edits{Remove: []string{stockHeader}}
}
