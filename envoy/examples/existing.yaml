# An Envoy that had its own login and its own format for errors, with pieces.yaml
# pasted in. The user is "staging", and so is the password.
static_resources:
  listeners:
    - address: {socket_address: {address: 127.0.0.1, port_value: 10000}}
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: shop
                use_remote_address: true
                xff_num_trusted_hops: 0
                server_header_transformation: PASS_THROUGH
                early_header_mutation_extensions:
                  - name: envoy.http.early_header_mutation.header_mutation
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.http.early_header_mutation.header_mutation.v3.HeaderMutation
                      mutations:
                        - remove_on_match: {key_matcher: {safe_regex: {regex: "seawall[-_.](visitor|room|held|receipt|time)"}}}
                        # Envoy overwrites this header unless it trusts the proxy that ended TLS.
                        - append: {header: {key: seawall-forwarded-proto, value: "%REQ(x-forwarded-proto)%"}, append_action: OVERWRITE_IF_EXISTS_OR_ADD}
                local_reply_config:
                  body_format: {json_format: {error: "%LOCAL_REPLY_BODY%"}}
                  mappers:
                    # A cache hit is a local reply too, and must escape that format.
                    - filter:
                        extension_filter:
                          name: envoy.access_loggers.extension_filters.cel
                          typed_config:
                            "@type": type.googleapis.com/envoy.extensions.access_loggers.filters.cel.v3.ExpressionFilter
                            expression: "response.code_details.startsWith('seawall_')"
                      body_format_override:
                        text_format_source: {inline_string: "%LOCAL_REPLY_BODY%"}
                    # The rest are those of pieces.yaml, which answer for a sidecar that is down.
                    - filter:
                        and_filter:
                          filters:
                          - status_code_filter: {comparison: {op: GE, value: {default_value: 500, runtime_key: seawall.unused}}}
                          - {header_filter: {header: {name: accept, string_match: {contains: text/html}}}}
                          - {header_filter: {header: {name: ":method", string_match: {exact: GET}}}}
                          - extension_filter:
                              name: envoy.access_loggers.extension_filters.cel
                              typed_config:
                                "@type": type.googleapis.com/envoy.extensions.access_loggers.filters.cel.v3.ExpressionFilter
                                expression: "response.code_details == 'ext_authz_error' || response.code_details.startsWith('ext_proc_error') && int(upstream.request_attempt_count) == 0 && (request.method in ['GET', 'HEAD', 'OPTIONS'] || response.code_details.contains('no_healthy_upstream') || response.code_details.contains('_connection_failure') || response.code_details.contains('{connection_timeout') || response.code_details.contains('{overflow') || request.size > 0 && (response.code_details.contains('reset_before_headers') || filter_state['envoy.filters.http.ext_proc'].request_header_call_status != 0))"
                      status_code: 503
                      body: {inline_string: "<!doctype html>\n<html lang=\"en\" dir=\"ltr\">\n<head>\n<meta charset=\"utf-8\">\n<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n<meta name=\"color-scheme\" content=\"light dark\">\n<meta name=\"robots\" content=\"noindex\">\n<link rel=\"icon\" href=\"data:,\">\n<title>The site is unavailable</title>\n<style>\n:root{--page:#eef3f6;--card:#fff;--ink:#12242f;--soft:#51636e;--sea:#0a6c87}\n@media(prefers-color-scheme:dark){:root{--page:#0b151b;--card:#14232c;--ink:#e9f1f5;--soft:#9db1bc;--sea:#62c9e4}}\n*{box-sizing:border-box;margin:0}\nbody{min-height:100vh;min-height:100dvh;display:grid;place-items:center;padding:1.25rem;background:var(--page);color:var(--ink);font:1rem/1.55 system-ui,sans-serif;overflow-wrap:anywhere}\n:lang(ko){word-break:keep-all}\nmain{width:100%;max-width:26rem;padding:2rem 1.5rem 1.5rem;border-radius:1.25rem;background:var(--card);box-shadow:0 .5rem 2rem #0002;text-align:center}\nsvg{color:var(--sea)}\nh1{margin:.5rem 0;font-size:1.55rem;line-height:1.25;text-wrap:balance}\nh1+p{color:var(--soft)}\np+p{margin-top:1.25rem;padding:.75rem 1rem;border-radius:.6rem;background:var(--page)}\na{display:inline-block;margin-top:1.25rem;padding:.7rem 1.6rem;border-radius:2rem;background:var(--sea);color:var(--card);font-weight:600;text-decoration:none}\n</style>\n</head>\n<body>\n<main id=\"seawall\">\n<svg width=\"72\" viewBox=\"0 0 72 40\" fill=\"none\" stroke=\"currentColor\" stroke-width=\"3\" stroke-linecap=\"round\" aria-hidden=\"true\"><path d=\"M4 16q8-10 16 0t16 0t16 0t16 0\"/><path d=\"M4 29q8-10 16 0t16 0t16 0t16 0\" opacity=\".45\"/></svg>\n<h1>The site is unavailable</h1>\n<p>It cannot take your request just now. The fault is not on your side.</p><p>This page will try again by itself.</p>\n\n</main>\n<script type=\"application/json\" id=\"seawall-setup\">{\"seconds\":2,\"texts\":{\"ar\":[\"الموقع غير متاح\",\"يتعذّر على الموقع استقبال طلبك حاليًا. الخلل ليس من جهتك.\",\"ستعيد هذه الصفحة المحاولة تلقائيًا.\"],\"de\":[\"Die Website ist nicht verfügbar\",\"Ihre Anfrage kann gerade nicht angenommen werden. Der Fehler liegt nicht bei Ihnen.\",\"Diese Seite versucht es automatisch erneut.\"],\"en\":[\"The site is unavailable\",\"It cannot take your request just now. The fault is not on your side.\",\"This page will try again by itself.\"],\"es\":[\"El sitio no está disponible\",\"Ahora mismo no puede aceptar su solicitud. El error no es suyo.\",\"Esta página volverá a intentarlo automáticamente.\"],\"fr\":[\"Le site est indisponible\",\"Il ne peut pas accepter votre demande pour le moment. Cela ne vient pas de vous.\",\"Cette page réessaiera automatiquement.\"],\"id\":[\"Situs tidak tersedia\",\"Situs tidak dapat menerima permintaan Anda saat ini. Masalahnya bukan dari pihak Anda.\",\"Halaman ini akan mencoba lagi secara otomatis.\"],\"it\":[\"Il sito non è disponibile\",\"Al momento non può accettare la tua richiesta. Non dipende da te.\",\"Questa pagina riproverà automaticamente.\"],\"ja\":[\"サイトをご利用いただけません\",\"ただいまリクエストを受け付けられません。お客様側の問題ではありません。\",\"このページは自動的に再試行します。\"],\"ko\":[\"사이트를 이용할 수 없습니다\",\"지금은 요청을 받을 수 없습니다. 고객님 쪽의 문제는 아닙니다.\",\"이 페이지에서 자동으로 다시 시도합니다.\"],\"nl\":[\"De site is niet beschikbaar\",\"De site kan uw verzoek nu niet aannemen. Het ligt niet aan u.\",\"Deze pagina probeert het automatisch opnieuw.\"],\"pl\":[\"Serwis jest niedostępny\",\"W tej chwili nie może przyjąć Twojego żądania. Przyczyna nie leży po Twojej stronie.\",\"Ta strona automatycznie ponowi próbę.\"],\"pt-BR\":[\"O site está indisponível\",\"Ele não pode aceitar sua solicitação agora. A falha não é sua.\",\"Esta página tentará de novo automaticamente.\"],\"ru\":[\"Сайт недоступен\",\"Сейчас он не может принять ваш запрос. Проблема не на вашей стороне.\",\"Страница повторит попытку автоматически.\"],\"tr\":[\"Site kullanılamıyor\",\"Site şu anda isteğinizi alamıyor. Sorun sizden kaynaklanmıyor.\",\"Bu sayfa otomatik olarak tekrar deneyecek.\"],\"zh-CN\":[\"网站无法访问\",\"网站暂时无法受理您的请求，并非您这边的问题。\",\"本页面会自动重试。\"],\"zh-TW\":[\"網站無法使用\",\"網站暫時無法受理您的請求，並非您這邊的問題。\",\"本頁面會自動重試。\"]}}</script>\n<script>(() => {\n\nconst { texts, seconds } = JSON.parse(document.getElementById(\"seawall-setup\")?.textContent ?? \"\");\n\nconst nameOf = (tag) => {\nconst [base, ...rest] = tag.toLowerCase().split(\"-\");\nif (base !== \"zh\") return base === \"pt\" ? \"pt-BR\" : base;\nreturn /^(hant|tw|hk|mo)$/.test(rest[0]) ? \"zh-TW\" : \"zh-CN\";\n};\nconst lang = navigator.languages.map(nameOf).find((name) => Array.isArray(texts[name])) ?? \"en\";\ndocument.documentElement.lang = lang;\ndocument.documentElement.dir = lang === \"ar\" ? \"rtl\" : \"ltr\";\ndocument.title = texts[lang][0];\ndocument.querySelectorAll(\"#seawall>:not(svg)\").forEach((element, i) => (element.textContent = texts[lang][i]));\nif (seconds) {\nsetTimeout(() => location.reload(), seconds * (1000 + 2000 * Math.random()));\nif (document.readyState === \"loading\") document.write(\"<noscript>\");\n}\nconst link =  (document.querySelector(\"#seawall>a\"));\nif (link && document.referrer.startsWith(location.origin + \"/\")) {\nlink.href = document.referrer;\nlink.onclick = (event) => {\nif (history.length < 2 || top !== self) return;\nevent.preventDefault();\nhistory.back();\n};\n}\n})();\n</script>\n<meta http-equiv=\"refresh\" content=\"4\"></noscript>\n</body>\n</html>\n"}
                      body_format_override: {text_format_source: {inline_string: "%LOCAL_REPLY_BODY%"}, content_type: "text/html; charset=utf-8"}
                      headers_to_add:
                      - {header: {key: seawall-reason, value: sidecar_unavailable}}
                      - {header: {key: cache-control, value: no-store}}
                      - {header: {key: retry-after, value: "2"}}
                    - filter:
                        and_filter:
                          filters:
                          - status_code_filter: {comparison: {op: GE, value: {default_value: 500, runtime_key: seawall.unused}}}
                          - {header_filter: {header: {name: accept, string_match: {contains: text/html}}}}
                          - extension_filter:
                              name: envoy.access_loggers.extension_filters.cel
                              typed_config:
                                "@type": type.googleapis.com/envoy.extensions.access_loggers.filters.cel.v3.ExpressionFilter
                                expression: "response.code_details == 'ext_authz_error' || response.code_details.startsWith('ext_proc_error') && int(upstream.request_attempt_count) == 0 && (request.method in ['GET', 'HEAD', 'OPTIONS'] || response.code_details.contains('no_healthy_upstream') || response.code_details.contains('_connection_failure') || response.code_details.contains('{connection_timeout') || response.code_details.contains('{overflow') || request.size > 0 && (response.code_details.contains('reset_before_headers') || filter_state['envoy.filters.http.ext_proc'].request_header_call_status != 0))"
                      status_code: 503
                      body: {inline_string: "<!doctype html>\n<html lang=\"en\" dir=\"ltr\">\n<head>\n<meta charset=\"utf-8\">\n<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n<meta name=\"color-scheme\" content=\"light dark\">\n<meta name=\"robots\" content=\"noindex\">\n<link rel=\"icon\" href=\"data:,\">\n<title>The site is unavailable</title>\n<style>\n:root{--page:#eef3f6;--card:#fff;--ink:#12242f;--soft:#51636e;--sea:#0a6c87}\n@media(prefers-color-scheme:dark){:root{--page:#0b151b;--card:#14232c;--ink:#e9f1f5;--soft:#9db1bc;--sea:#62c9e4}}\n*{box-sizing:border-box;margin:0}\nbody{min-height:100vh;min-height:100dvh;display:grid;place-items:center;padding:1.25rem;background:var(--page);color:var(--ink);font:1rem/1.55 system-ui,sans-serif;overflow-wrap:anywhere}\n:lang(ko){word-break:keep-all}\nmain{width:100%;max-width:26rem;padding:2rem 1.5rem 1.5rem;border-radius:1.25rem;background:var(--card);box-shadow:0 .5rem 2rem #0002;text-align:center}\nsvg{color:var(--sea)}\nh1{margin:.5rem 0;font-size:1.55rem;line-height:1.25;text-wrap:balance}\nh1+p{color:var(--soft)}\np+p{margin-top:1.25rem;padding:.75rem 1rem;border-radius:.6rem;background:var(--page)}\na{display:inline-block;margin-top:1.25rem;padding:.7rem 1.6rem;border-radius:2rem;background:var(--sea);color:var(--card);font-weight:600;text-decoration:none}\n</style>\n</head>\n<body>\n<main id=\"seawall\">\n<svg width=\"72\" viewBox=\"0 0 72 40\" fill=\"none\" stroke=\"currentColor\" stroke-width=\"3\" stroke-linecap=\"round\" aria-hidden=\"true\"><path d=\"M4 16q8-10 16 0t16 0t16 0t16 0\"/><path d=\"M4 29q8-10 16 0t16 0t16 0t16 0\" opacity=\".45\"/></svg>\n<h1>The site is unavailable</h1>\n<p>It cannot take your request just now. The fault is not on your side.</p><p>This attempt did not reach the shop. If you sent it more than once, check whether an earlier one went through before you send it again.</p>\n<a href=\"/\">Back to the site</a>\n</main>\n<script type=\"application/json\" id=\"seawall-setup\">{\"seconds\":0,\"texts\":{\"ar\":[\"الموقع غير متاح\",\"يتعذّر على الموقع استقبال طلبك حاليًا. الخلل ليس من جهتك.\",\"لم تصل هذه المحاولة إلى المتجر. في حال الإرسال أكثر من مرة، يُرجى التحقق مما إذا كانت محاولة سابقة قد نجحت قبل الإرسال مجددًا.\",\"العودة إلى الموقع\"],\"de\":[\"Die Website ist nicht verfügbar\",\"Ihre Anfrage kann gerade nicht angenommen werden. Der Fehler liegt nicht bei Ihnen.\",\"Dieser Versuch hat den Shop nicht erreicht. Falls Sie die Anfrage mehrmals gesendet haben, prüfen Sie vor dem erneuten Senden, ob ein früherer Versuch erfolgreich war.\",\"Zurück zur Website\"],\"en\":[\"The site is unavailable\",\"It cannot take your request just now. The fault is not on your side.\",\"This attempt did not reach the shop. If you sent it more than once, check whether an earlier one went through before you send it again.\",\"Back to the site\"],\"es\":[\"El sitio no está disponible\",\"Ahora mismo no puede aceptar su solicitud. El error no es suyo.\",\"Este intento no llegó a la tienda. Si envió la solicitud más de una vez, antes de volver a enviarla compruebe si algún intento anterior se completó.\",\"Volver al sitio\"],\"fr\":[\"Le site est indisponible\",\"Il ne peut pas accepter votre demande pour le moment. Cela ne vient pas de vous.\",\"Cette tentative n’est pas parvenue à la billetterie. Si vous avez envoyé votre demande plusieurs fois, vérifiez si un envoi précédent a abouti avant de la renvoyer.\",\"Retour au site\"],\"id\":[\"Situs tidak tersedia\",\"Situs tidak dapat menerima permintaan Anda saat ini. Masalahnya bukan dari pihak Anda.\",\"Permintaan kali ini tidak sampai ke toko. Jika Anda mengirimnya lebih dari sekali, periksa apakah kiriman sebelumnya ada yang berhasil sebelum mengirim lagi.\",\"Kembali ke situs\"],\"it\":[\"Il sito non è disponibile\",\"Al momento non può accettare la tua richiesta. Non dipende da te.\",\"Questo tentativo non ha raggiunto la biglietteria. Se hai inviato la richiesta più volte, prima di inviarla di nuovo controlla se un tentativo precedente è andato a buon fine.\",\"Torna al sito\"],\"ja\":[\"サイトをご利用いただけません\",\"ただいまリクエストを受け付けられません。お客様側の問題ではありません。\",\"今回の送信内容は、販売サイトに届いていません。複数回送信された場合は、再送信の前に、先に送信した分が処理されていないかご確認ください。\",\"サイトに戻る\"],\"ko\":[\"사이트를 이용할 수 없습니다\",\"지금은 요청을 받을 수 없습니다. 고객님 쪽의 문제는 아닙니다.\",\"이번 요청은 예매처에 전달되지 않았습니다. 두 번 이상 보내셨다면, 다시 보내기 전에 이전 요청이 처리되었는지 확인해 주세요.\",\"사이트로 돌아가기\"],\"nl\":[\"De site is niet beschikbaar\",\"De site kan uw verzoek nu niet aannemen. Het ligt niet aan u.\",\"Deze poging heeft de ticketshop niet bereikt. Hebt u uw verzoek meer dan eens verzonden? Controleer dan of een eerdere poging is gelukt voordat u het opnieuw verzendt.\",\"Terug naar de site\"],\"pl\":[\"Serwis jest niedostępny\",\"W tej chwili nie może przyjąć Twojego żądania. Przyczyna nie leży po Twojej stronie.\",\"Tym razem żądanie nie dotarło do sklepu. Jeśli było wysyłane więcej niż raz, przed ponownym wysłaniem sprawdź, czy któraś z wcześniejszych prób się powiodła.\",\"Wróć do serwisu\"],\"pt-BR\":[\"O site está indisponível\",\"Ele não pode aceitar sua solicitação agora. A falha não é sua.\",\"Esta tentativa não chegou à loja. Se você enviou a solicitação mais de uma vez, verifique se alguma tentativa anterior deu certo antes de enviar novamente.\",\"Voltar ao site\"],\"ru\":[\"Сайт недоступен\",\"Сейчас он не может принять ваш запрос. Проблема не на вашей стороне.\",\"На этот раз запрос не поступил в магазин. Если вы отправляли его несколько раз, перед новой отправкой проверьте, не прошла ли одна из предыдущих попыток.\",\"Вернуться на сайт\"],\"tr\":[\"Site kullanılamıyor\",\"Site şu anda isteğinizi alamıyor. Sorun sizden kaynaklanmıyor.\",\"Bu denemeniz mağazaya ulaşmadı. Birden fazla kez gönderdiyseniz yeniden göndermeden önce, önceki denemelerden birinin başarılı olup olmadığını kontrol edin.\",\"Siteye dön\"],\"zh-CN\":[\"网站无法访问\",\"网站暂时无法受理您的请求，并非您这边的问题。\",\"本次提交未送达购票网站。如果您提交过不止一次，请先确认之前的提交是否已成功，再重新提交。\",\"返回网站\"],\"zh-TW\":[\"網站無法使用\",\"網站暫時無法受理您的請求，並非您這邊的問題。\",\"這次送出的內容未送達售票網站。如果您曾送出不只一次，請先確認先前是否已成功，再重新送出。\",\"返回網站\"]}}</script>\n<script>(() => {\n\nconst { texts, seconds } = JSON.parse(document.getElementById(\"seawall-setup\")?.textContent ?? \"\");\n\nconst nameOf = (tag) => {\nconst [base, ...rest] = tag.toLowerCase().split(\"-\");\nif (base !== \"zh\") return base === \"pt\" ? \"pt-BR\" : base;\nreturn /^(hant|tw|hk|mo)$/.test(rest[0]) ? \"zh-TW\" : \"zh-CN\";\n};\nconst lang = navigator.languages.map(nameOf).find((name) => Array.isArray(texts[name])) ?? \"en\";\ndocument.documentElement.lang = lang;\ndocument.documentElement.dir = lang === \"ar\" ? \"rtl\" : \"ltr\";\ndocument.title = texts[lang][0];\ndocument.querySelectorAll(\"#seawall>:not(svg)\").forEach((element, i) => (element.textContent = texts[lang][i]));\nif (seconds) {\nsetTimeout(() => location.reload(), seconds * (1000 + 2000 * Math.random()));\nif (document.readyState === \"loading\") document.write(\"<noscript>\");\n}\nconst link =  (document.querySelector(\"#seawall>a\"));\nif (link && document.referrer.startsWith(location.origin + \"/\")) {\nlink.href = document.referrer;\nlink.onclick = (event) => {\nif (history.length < 2 || top !== self) return;\nevent.preventDefault();\nhistory.back();\n};\n}\n})();\n</script>\n\n</body>\n</html>\n"}
                      body_format_override: {text_format_source: {inline_string: "%LOCAL_REPLY_BODY%"}, content_type: "text/html; charset=utf-8"}
                      headers_to_add:
                      - {header: {key: seawall-reason, value: sidecar_unavailable}}
                      - {header: {key: cache-control, value: no-store}}
                      - {header: {key: retry-after, value: "2"}}
                    - filter:
                        and_filter:
                          filters:
                          - status_code_filter: {comparison: {op: GE, value: {default_value: 500, runtime_key: seawall.unused}}}
                          - extension_filter:
                              name: envoy.access_loggers.extension_filters.cel
                              typed_config:
                                "@type": type.googleapis.com/envoy.extensions.access_loggers.filters.cel.v3.ExpressionFilter
                                expression: "response.code_details == 'ext_authz_error' || response.code_details.startsWith('ext_proc_error') && int(upstream.request_attempt_count) == 0 && (request.method in ['GET', 'HEAD', 'OPTIONS'] || response.code_details.contains('no_healthy_upstream') || response.code_details.contains('_connection_failure') || response.code_details.contains('{connection_timeout') || response.code_details.contains('{overflow') || request.size > 0 && (response.code_details.contains('reset_before_headers') || filter_state['envoy.filters.http.ext_proc'].request_header_call_status != 0))"
                      status_code: 503
                      body_format_override: {text_format_source: {inline_string: "{\"title\":\"Service Unavailable\",\"status\":503,\"detail\":\"The site cannot take requests just now. The request was not processed.\",\"reason\":\"sidecar_unavailable\",\"retry_after\":2}"}, content_type: "application/problem+json"}
                      headers_to_add:
                      - {header: {key: seawall-reason, value: sidecar_unavailable}}
                      - {header: {key: cache-control, value: no-store}}
                      - {header: {key: retry-after, value: "2"}}
                    - filter:
                        and_filter:
                          filters:
                          - status_code_filter: {comparison: {op: GE, value: {default_value: 500, runtime_key: seawall.unused}}}
                          - {header_filter: {header: {name: accept, string_match: {contains: text/html}}}}
                          - {header_filter: {header: {name: ":method", string_match: {exact: GET}}}}
                          - extension_filter:
                              name: envoy.access_loggers.extension_filters.cel
                              typed_config:
                                "@type": type.googleapis.com/envoy.extensions.access_loggers.filters.cel.v3.ExpressionFilter
                                expression: "response.code_details.startsWith('ext_proc_error')"
                      body: {inline_string: "<!doctype html>\n<html lang=\"en\" dir=\"ltr\">\n<head>\n<meta charset=\"utf-8\">\n<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n<meta name=\"color-scheme\" content=\"light dark\">\n<meta name=\"robots\" content=\"noindex\">\n<link rel=\"icon\" href=\"data:,\">\n<title>The site is not answering</title>\n<style>\n:root{--page:#eef3f6;--card:#fff;--ink:#12242f;--soft:#51636e;--sea:#0a6c87}\n@media(prefers-color-scheme:dark){:root{--page:#0b151b;--card:#14232c;--ink:#e9f1f5;--soft:#9db1bc;--sea:#62c9e4}}\n*{box-sizing:border-box;margin:0}\nbody{min-height:100vh;min-height:100dvh;display:grid;place-items:center;padding:1.25rem;background:var(--page);color:var(--ink);font:1rem/1.55 system-ui,sans-serif;overflow-wrap:anywhere}\n:lang(ko){word-break:keep-all}\nmain{width:100%;max-width:26rem;padding:2rem 1.5rem 1.5rem;border-radius:1.25rem;background:var(--card);box-shadow:0 .5rem 2rem #0002;text-align:center}\nsvg{color:var(--sea)}\nh1{margin:.5rem 0;font-size:1.55rem;line-height:1.25;text-wrap:balance}\nh1+p{color:var(--soft)}\np+p{margin-top:1.25rem;padding:.75rem 1rem;border-radius:.6rem;background:var(--page)}\na{display:inline-block;margin-top:1.25rem;padding:.7rem 1.6rem;border-radius:2rem;background:var(--sea);color:var(--card);font-weight:600;text-decoration:none}\n</style>\n</head>\n<body>\n<main id=\"seawall\">\n<svg width=\"72\" viewBox=\"0 0 72 40\" fill=\"none\" stroke=\"currentColor\" stroke-width=\"3\" stroke-linecap=\"round\" aria-hidden=\"true\"><path d=\"M4 16q8-10 16 0t16 0t16 0t16 0\"/><path d=\"M4 29q8-10 16 0t16 0t16 0t16 0\" opacity=\".45\"/></svg>\n<h1>The site is not answering</h1>\n<p>It has a problem at the moment. The fault is not on your side.</p><p>This page will try again by itself.</p>\n\n</main>\n<script type=\"application/json\" id=\"seawall-setup\">{\"seconds\":5,\"texts\":{\"ar\":[\"الموقع لا يستجيب\",\"يواجه الموقع مشكلة حاليًا. الخلل ليس من جهتك.\",\"ستعيد هذه الصفحة المحاولة تلقائيًا.\"],\"de\":[\"Die Website antwortet nicht\",\"Zurzeit liegt eine Störung vor. Der Fehler liegt nicht bei Ihnen.\",\"Diese Seite versucht es automatisch erneut.\"],\"en\":[\"The site is not answering\",\"It has a problem at the moment. The fault is not on your side.\",\"This page will try again by itself.\"],\"es\":[\"El sitio no responde\",\"En este momento tiene un problema. El error no es suyo.\",\"Esta página volverá a intentarlo automáticamente.\"],\"fr\":[\"Le site ne répond pas\",\"Il rencontre actuellement un problème. Cela ne vient pas de vous.\",\"Cette page réessaiera automatiquement.\"],\"id\":[\"Situs tidak merespons\",\"Situs sedang mengalami gangguan. Masalahnya bukan dari pihak Anda.\",\"Halaman ini akan mencoba lagi secara otomatis.\"],\"it\":[\"Il sito non risponde\",\"Al momento ha un problema. Non dipende da te.\",\"Questa pagina riproverà automaticamente.\"],\"ja\":[\"サイトが応答していません\",\"現在、サイトに問題が発生しています。お客様側の問題ではありません。\",\"このページは自動的に再試行します。\"],\"ko\":[\"사이트가 응답하지 않습니다\",\"현재 사이트에 문제가 있습니다. 고객님 쪽의 문제는 아닙니다.\",\"이 페이지에서 자동으로 다시 시도합니다.\"],\"nl\":[\"De site reageert niet\",\"Er is op dit moment een storing. Het ligt niet aan u.\",\"Deze pagina probeert het automatisch opnieuw.\"],\"pl\":[\"Serwis nie odpowiada\",\"W tej chwili występuje w nim problem. Przyczyna nie leży po Twojej stronie.\",\"Ta strona automatycznie ponowi próbę.\"],\"pt-BR\":[\"O site não está respondendo\",\"Ele está com um problema no momento. A falha não é sua.\",\"Esta página tentará de novo automaticamente.\"],\"ru\":[\"Сайт не отвечает\",\"Сейчас на сайте неполадки. Проблема не на вашей стороне.\",\"Страница повторит попытку автоматически.\"],\"tr\":[\"Site yanıt vermiyor\",\"Sitede şu anda bir sorun var. Sorun sizden kaynaklanmıyor.\",\"Bu sayfa otomatik olarak tekrar deneyecek.\"],\"zh-CN\":[\"网站无响应\",\"网站目前出现故障，并非您这边的问题。\",\"本页面会自动重试。\"],\"zh-TW\":[\"網站沒有回應\",\"網站目前發生異常，並非您這邊的問題。\",\"本頁面會自動重試。\"]}}</script>\n<script>(() => {\n\nconst { texts, seconds } = JSON.parse(document.getElementById(\"seawall-setup\")?.textContent ?? \"\");\n\nconst nameOf = (tag) => {\nconst [base, ...rest] = tag.toLowerCase().split(\"-\");\nif (base !== \"zh\") return base === \"pt\" ? \"pt-BR\" : base;\nreturn /^(hant|tw|hk|mo)$/.test(rest[0]) ? \"zh-TW\" : \"zh-CN\";\n};\nconst lang = navigator.languages.map(nameOf).find((name) => Array.isArray(texts[name])) ?? \"en\";\ndocument.documentElement.lang = lang;\ndocument.documentElement.dir = lang === \"ar\" ? \"rtl\" : \"ltr\";\ndocument.title = texts[lang][0];\ndocument.querySelectorAll(\"#seawall>:not(svg)\").forEach((element, i) => (element.textContent = texts[lang][i]));\nif (seconds) {\nsetTimeout(() => location.reload(), seconds * (1000 + 2000 * Math.random()));\nif (document.readyState === \"loading\") document.write(\"<noscript>\");\n}\nconst link =  (document.querySelector(\"#seawall>a\"));\nif (link && document.referrer.startsWith(location.origin + \"/\")) {\nlink.href = document.referrer;\nlink.onclick = (event) => {\nif (history.length < 2 || top !== self) return;\nevent.preventDefault();\nhistory.back();\n};\n}\n})();\n</script>\n<meta http-equiv=\"refresh\" content=\"10\"></noscript>\n</body>\n</html>\n"}
                      body_format_override: {text_format_source: {inline_string: "%LOCAL_REPLY_BODY%"}, content_type: "text/html; charset=utf-8"}
                      headers_to_add:
                      - {header: {key: seawall-reason, value: outcome_unknown}}
                      - {header: {key: cache-control, value: no-store}}
                    - filter:
                        and_filter:
                          filters:
                          - status_code_filter: {comparison: {op: GE, value: {default_value: 500, runtime_key: seawall.unused}}}
                          - {header_filter: {header: {name: accept, string_match: {contains: text/html}}}}
                          - extension_filter:
                              name: envoy.access_loggers.extension_filters.cel
                              typed_config:
                                "@type": type.googleapis.com/envoy.extensions.access_loggers.filters.cel.v3.ExpressionFilter
                                expression: "response.code_details.startsWith('ext_proc_error')"
                      body: {inline_string: "<!doctype html>\n<html lang=\"en\" dir=\"ltr\">\n<head>\n<meta charset=\"utf-8\">\n<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n<meta name=\"color-scheme\" content=\"light dark\">\n<meta name=\"robots\" content=\"noindex\">\n<link rel=\"icon\" href=\"data:,\">\n<title>Your request may or may not have arrived</title>\n<style>\n:root{--page:#eef3f6;--card:#fff;--ink:#12242f;--soft:#51636e;--sea:#0a6c87}\n@media(prefers-color-scheme:dark){:root{--page:#0b151b;--card:#14232c;--ink:#e9f1f5;--soft:#9db1bc;--sea:#62c9e4}}\n*{box-sizing:border-box;margin:0}\nbody{min-height:100vh;min-height:100dvh;display:grid;place-items:center;padding:1.25rem;background:var(--page);color:var(--ink);font:1rem/1.55 system-ui,sans-serif;overflow-wrap:anywhere}\n:lang(ko){word-break:keep-all}\nmain{width:100%;max-width:26rem;padding:2rem 1.5rem 1.5rem;border-radius:1.25rem;background:var(--card);box-shadow:0 .5rem 2rem #0002;text-align:center}\nsvg{color:var(--sea)}\nh1{margin:.5rem 0;font-size:1.55rem;line-height:1.25;text-wrap:balance}\nh1+p{color:var(--soft)}\np+p{margin-top:1.25rem;padding:.75rem 1rem;border-radius:.6rem;background:var(--page)}\na{display:inline-block;margin-top:1.25rem;padding:.7rem 1.6rem;border-radius:2rem;background:var(--sea);color:var(--card);font-weight:600;text-decoration:none}\n</style>\n</head>\n<body>\n<main id=\"seawall\">\n<svg width=\"72\" viewBox=\"0 0 72 40\" fill=\"none\" stroke=\"currentColor\" stroke-width=\"3\" stroke-linecap=\"round\" aria-hidden=\"true\"><path d=\"M4 16q8-10 16 0t16 0t16 0t16 0\"/><path d=\"M4 29q8-10 16 0t16 0t16 0t16 0\" opacity=\".45\"/></svg>\n<h1>Your request may or may not have arrived</h1>\n<p>Check with the shop before you send it again, so that it does not count twice.</p>\n<a href=\"/\">Back to the site</a>\n</main>\n<script type=\"application/json\" id=\"seawall-setup\">{\"seconds\":0,\"texts\":{\"ar\":[\"ربما وصل طلبك وربما لم يصل\",\"يُرجى مراجعة المتجر قبل إرسال الطلب مجددًا، حتى لا يُحتسب مرتين.\",\"العودة إلى الموقع\"],\"de\":[\"Es ist unklar, ob Ihre Anfrage angekommen ist\",\"Fragen Sie vor dem erneuten Senden beim Shop nach, damit die Anfrage nicht doppelt ausgeführt wird.\",\"Zurück zur Website\"],\"en\":[\"Your request may or may not have arrived\",\"Check with the shop before you send it again, so that it does not count twice.\",\"Back to the site\"],\"es\":[\"No sabemos si su solicitud ha llegado\",\"Consulte con la tienda antes de volver a enviarla, para que no se procese dos veces.\",\"Volver al sitio\"],\"fr\":[\"Nous ne savons pas si votre demande a été reçue\",\"Vérifiez auprès de la billetterie avant de la renvoyer, pour qu’elle ne soit pas traitée deux fois.\",\"Retour au site\"],\"id\":[\"Belum pasti apakah permintaan Anda sudah sampai\",\"Tanyakan kepada toko sebelum mengirimnya lagi, agar tidak diproses dua kali.\",\"Kembali ke situs\"],\"it\":[\"Non sappiamo se la tua richiesta sia arrivata\",\"Verifica con la biglietteria prima di inviarla di nuovo, per evitare che venga elaborata due volte.\",\"Torna al sito\"],\"ja\":[\"リクエストが届いたかどうか確認できません\",\"二重に処理されないよう、再送信する前に販売サイトにご確認ください。\",\"サイトに戻る\"],\"ko\":[\"요청이 접수되었는지 확실하지 않습니다\",\"중복 처리되지 않도록, 다시 보내기 전에 예매처에 확인해 주세요.\",\"사이트로 돌아가기\"],\"nl\":[\"Het is niet zeker of uw verzoek is aangekomen\",\"Vraag het na bij de ticketshop voordat u het opnieuw verzendt, zodat het niet dubbel wordt verwerkt.\",\"Terug naar de site\"],\"pl\":[\"Nie wiadomo, czy Twoje żądanie dotarło\",\"Zanim wyślesz je ponownie, skontaktuj się ze sklepem, aby uniknąć podwójnego przetworzenia.\",\"Wróć do serwisu\"],\"pt-BR\":[\"Não sabemos se sua solicitação chegou\",\"Confirme com a loja antes de enviá-la novamente, para que não seja processada duas vezes.\",\"Voltar ao site\"],\"ru\":[\"Неизвестно, дошёл ли ваш запрос\",\"Прежде чем отправлять его снова, уточните это в магазине, чтобы запрос не обработали дважды.\",\"Вернуться на сайт\"],\"tr\":[\"İsteğinizin ulaşıp ulaşmadığı belli değil\",\"İki kez işlenmemesi için yeniden göndermeden önce mağazaya danışın.\",\"Siteye dön\"],\"zh-CN\":[\"无法确定您的请求是否已送达\",\"再次提交前，请先向购票网站确认，以免重复处理。\",\"返回网站\"],\"zh-TW\":[\"無法確定您的請求是否已送達\",\"再次送出前，請先向售票網站確認，以免重複處理。\",\"返回網站\"]}}</script>\n<script>(() => {\n\nconst { texts, seconds } = JSON.parse(document.getElementById(\"seawall-setup\")?.textContent ?? \"\");\n\nconst nameOf = (tag) => {\nconst [base, ...rest] = tag.toLowerCase().split(\"-\");\nif (base !== \"zh\") return base === \"pt\" ? \"pt-BR\" : base;\nreturn /^(hant|tw|hk|mo)$/.test(rest[0]) ? \"zh-TW\" : \"zh-CN\";\n};\nconst lang = navigator.languages.map(nameOf).find((name) => Array.isArray(texts[name])) ?? \"en\";\ndocument.documentElement.lang = lang;\ndocument.documentElement.dir = lang === \"ar\" ? \"rtl\" : \"ltr\";\ndocument.title = texts[lang][0];\ndocument.querySelectorAll(\"#seawall>:not(svg)\").forEach((element, i) => (element.textContent = texts[lang][i]));\nif (seconds) {\nsetTimeout(() => location.reload(), seconds * (1000 + 2000 * Math.random()));\nif (document.readyState === \"loading\") document.write(\"<noscript>\");\n}\nconst link =  (document.querySelector(\"#seawall>a\"));\nif (link && document.referrer.startsWith(location.origin + \"/\")) {\nlink.href = document.referrer;\nlink.onclick = (event) => {\nif (history.length < 2 || top !== self) return;\nevent.preventDefault();\nhistory.back();\n};\n}\n})();\n</script>\n\n</body>\n</html>\n"}
                      body_format_override: {text_format_source: {inline_string: "%LOCAL_REPLY_BODY%"}, content_type: "text/html; charset=utf-8"}
                      headers_to_add:
                      - {header: {key: seawall-reason, value: outcome_unknown}}
                      - {header: {key: cache-control, value: no-store}}
                    - filter:
                        and_filter:
                          filters:
                          - status_code_filter: {comparison: {op: GE, value: {default_value: 500, runtime_key: seawall.unused}}}
                          - extension_filter:
                              name: envoy.access_loggers.extension_filters.cel
                              typed_config:
                                "@type": type.googleapis.com/envoy.extensions.access_loggers.filters.cel.v3.ExpressionFilter
                                expression: "response.code_details.startsWith('ext_proc_error')"
                      body_format_override: {text_format_source: {inline_string: "{\"title\":\"Outcome Unknown\",\"status\":%RESPONSE_CODE%,\"detail\":\"No answer came. The request may or may not have been processed.\",\"reason\":\"outcome_unknown\"}"}, content_type: "application/problem+json"}
                      headers_to_add:
                      - {header: {key: seawall-reason, value: outcome_unknown}}
                      - {header: {key: cache-control, value: no-store}}
                route_config:
                  response_headers_to_add:
                    - header: {key: ratelimit, value: "%DYNAMIC_METADATA(seawall:ratelimit)%"}
                    - header: {key: ratelimit-policy, value: "%DYNAMIC_METADATA(seawall:ratelimit-policy)%"}
                    - header: {key: cache-status, value: "%DYNAMIC_METADATA(seawall:cache-status)%"}
                    - header: {key: cache-control, value: "%DYNAMIC_METADATA(seawall:cache-control)%"}
                    # These keep a private response out of a CDN, whatever the origin says.
                    - header: {key: cdn-cache-control, value: "%DYNAMIC_METADATA(seawall:cdn-cache-control)%"}
                      append_action: OVERWRITE_IF_EXISTS_OR_ADD
                    - header: {key: cloudflare-cdn-cache-control, value: "%DYNAMIC_METADATA(seawall:cdn-cache-control)%"}
                      append_action: OVERWRITE_IF_EXISTS
                    - header: {key: netlify-cdn-cache-control, value: "%DYNAMIC_METADATA(seawall:cdn-cache-control)%"}
                      append_action: OVERWRITE_IF_EXISTS
                    - header: {key: vercel-cdn-cache-control, value: "%DYNAMIC_METADATA(seawall:cdn-cache-control)%"}
                      append_action: OVERWRITE_IF_EXISTS
                    - header: {key: akamai-cache-control, value: "%DYNAMIC_METADATA(seawall:cdn-cache-control)%"}
                      append_action: OVERWRITE_IF_EXISTS
                    - header: {key: edge-control, value: "%DYNAMIC_METADATA(seawall:cdn-cache-control)%"}
                      append_action: OVERWRITE_IF_EXISTS
                    - header: {key: surrogate-control, value: "%DYNAMIC_METADATA(seawall:cdn-cache-control)%"}
                      append_action: OVERWRITE_IF_EXISTS
                    - header: {key: x-accel-expires, value: "%DYNAMIC_METADATA(seawall:x-accel-expires)%"}
                      append_action: OVERWRITE_IF_EXISTS
                  virtual_hosts:
                    - {name: shop, domains: ["*"], routes: [{match: {prefix: /}, route: {cluster: shop}}]}
                http_filters:
                  # The login comes first, because a hit skips every later filter.
                  - name: envoy.filters.http.basic_auth
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.basic_auth.v3.BasicAuth
                      users: {inline_string: "staging:{SHA}2TkLLEARViGnlJmegSq8AL+eXHs="}
                  - name: envoy.filters.http.ext_proc
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ext_proc.v3.ExternalProcessor
                      grpc_service: {envoy_grpc: {cluster_name: seawall}}
                      failure_mode_allow: false
                      status_on_error: {code: ServiceUnavailable}
                      message_timeout: 8s
                      allow_mode_override: true
                      processing_mode: {request_header_mode: SEND, response_header_mode: SKIP}
                      request_attributes: [source.address]
                      mutation_rules: {allow_expression: {regex: x-envoy-external-address}}
                      metadata_options:
                        receiving_namespaces: {untyped: [seawall]}
                        forwarding_namespaces: {untyped: [envoy.filters.http.ext_authz]}
                  - name: envoy.filters.http.router
                    typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router}
  clusters:
    - name: shop
      load_assignment:
        cluster_name: shop
        endpoints: [{lb_endpoints: [{endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: 8080}}}}]}]
    - name: seawall
      type: STATIC
      connect_timeout: 2s
      typed_extension_protocol_options:
        envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
          "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
          explicit_http_config: {http2_protocol_options: {}}
      circuit_breakers:
        thresholds: [{max_connections: 110000, max_pending_requests: 110000, max_requests: 110000}]
      load_assignment:
        cluster_name: seawall
        endpoints: [{lb_endpoints: [{endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: 9002}}}}]}]
