package services

import (
	"slices"

	"seawall/cache"
	"seawall/internal/config"
)

func (p *Policy) cachePolicy(r *Route) *cache.Policy {
	c := r.Config.Cache
	credentials := sortedStrings(c.Credentials)
	for _, l := range r.Limits {
		if l.Config.Key.Kind == config.ByHeader {
			credentials = append(credentials, string(l.Config.Key.Header))
		}
	}
	slices.Sort(credentials)
	return &cache.Policy{
		Route:                r.Name,
		MaxFills:             int(c.MaxFills),
		TTL:                  c.TTL,
		StaleWhileRevalidate: c.StaleWhileRevalidate,
		StaleIfError:         c.StaleIfError,
		MaxWait:              c.MaxWait,
		FillTimeout:          c.FillTimeout,
		Credentials:          slices.Compact(credentials),
		KeyHeaders:           sortedStrings(c.Key.Headers),
		KeyCookies:           sortedStrings(c.Key.Cookies),
		IgnoreHeaders:        sortedStrings(c.Key.IgnoreHeaders),
		DropQuery:            c.Key.DropQuery,
		BypassCookies:        sortedStrings(c.BypassCookies),
		AllowNoCache:         c.AllowNoCache,
		StripCookies:         c.StripCookies,
		StripAuthorization:   c.StripAuthorization,
		OwnCookie:            p.OwnsCookie,
	}
}

// CacheOptions returns the bounds that a file sets on the whole cache.
func CacheOptions(file *config.File) cache.Options {
	c := file.Cache
	return cache.Options{
		Memory: int64(c.Memory), MaxEntry: int64(c.MaxEntry), MaxWaiters: int(c.MaxWaiters), SharedMemory: int64(c.SharedMemory),
		InUse: slices.ContainsFunc(file.Routes, func(r *config.Route) bool { return r.Cache != nil }),
	}
}
