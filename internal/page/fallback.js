// Puts a page that Envoy sends by itself into the visitor's language, and gives it a way out.
(() => {
  /** @type {{texts: Record<string, string[]>, seconds: number}} */
  const { texts, seconds } = JSON.parse(document.getElementById("seawall-setup")?.textContent ?? "");

  /**
   * Returns the name that the texts have for a browser's language, if they have the language.
   * @param {string} tag
   */
  const nameOf = (tag) => {
    const [base, ...rest] = tag.toLowerCase().split("-");
    if (base !== "zh") return base === "pt" ? "pt-BR" : base;
    return /^(hant|tw|hk|mo)$/.test(rest[0]) ? "zh-TW" : "zh-CN";
  };
  const lang = navigator.languages.map(nameOf).find((name) => Array.isArray(texts[name])) ?? "en";
  document.documentElement.lang = lang;
  document.documentElement.dir = lang === "ar" ? "rtl" : "ltr";
  document.title = texts[lang][0];
  document.querySelectorAll("#seawall>:not(svg)").forEach((element, i) => (element.textContent = texts[lang][i]));

  if (seconds) {
    // The random part keeps a crowd from coming back together.
    setTimeout(() => location.reload(), seconds * (1000 + 2000 * Math.random()));
    // If a library has put the page into a finished document, writing would erase it.
    if (document.readyState === "loading") document.write("<noscript>");
  }

  // The browser's history keeps what was typed into the form. A form that opened a new tab has none.
  const link = /** @type {HTMLAnchorElement | null} */ (document.querySelector("#seawall>a"));
  if (link && document.referrer.startsWith(location.origin + "/")) {
    link.href = document.referrer;
    link.onclick = (event) => {
      if (history.length < 2 || top !== self) return;
      event.preventDefault();
      history.back();
    };
  }
})();
