package deploy

import (
	"fmt"
	"strings"
	"testing"
)

func TestNoSecretReachesTheConfigMap(t *testing.T) {
	t.Parallel()
	const guard, keys = `workloads.shop.guards=[{"prometheus": %q}]`, "identity.jwks_url=%q"
	for setting, texts := range map[string][]string{
		"redis.url=%q": {
			"redis://:hunter/2@redis", "rediss://me:1/hunter2@redis/0", "redis://me:hun@ter#hunter2@redis", "redis://me%3Ahunter2@redis",
			"redis://redis?password=hunter2", " REDIS://:hunter 2@redis", ":hunter2@redis:6379", "redis:6379,password=hunter2",
		},
		"cache.redis.url=%q":                    {"redis://:hunter?2@redis"},
		"redis.password=%q":                     {"hunter2"},
		"redis.addresses=[%q]":                  {":hunter2@redis:6379"},
		"kafka.brokers=%q":                      {"me:hunter2@kafka:9092"},
		"drains.orders.url=%q":                  {"http://me:hunter2@shop"},
		"workloads.shop.ready.urls=[%q]":        {"http://pod/ready?a=1&token=hunter2"},
		guard:                                   {"https://me:12/hunter2@prometheus", "https://hunter2@prometheus.example", "https://hunter/2@prometheus"},
		keys:                                    {"https://login.example/keys?api_key=hunter2", "https://login.example/keys?X-Amz-Signature=hunter2"},
		`routes=[{"cache": {"preload": [%q]}}]`: {"http://me:hunter/2@shop/"},
	} {
		for _, text := range texts {
			_, err := helm(t, "template", "seawall", chart, example("minimal"), "--set-json", "config."+fmt.Sprintf(setting, text))
			if err == nil || !strings.Contains(err.Error(), "in a ConfigMap") || strings.Contains(err.Error(), "hunter") {
				t.Errorf("%s with %s: got %v", setting, text, err)
			}
		}
	}

	var harmless []string
	for setting, text := range map[string]string{
		"redis.url=%q":                          "rediss://seawall@redis:6380/1",
		"cache.redis.url=%q":                    "redis://[fd00::1]:6379",
		keys:                                    "https://keys.example/jwk/tokens@accounts.example?appid=7",
		"rooms.sale.login_url=%q":               "https://login.example/?response_type=token&hint=me@shop.example",
		guard:                                   "http://prometheus:9090/a%40b",
		`routes=[{"cache": {"preload": [%q]}}]`: "http://shop:8080/@band?page_token=2",
	} {
		harmless = append(harmless, "--set-json", "config."+fmt.Sprintf(setting, text))
	}
	template(t, append(harmless, example("minimal"))...)
}
