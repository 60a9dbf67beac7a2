// Loads a refused page again. The random part keeps a crowd from coming back together.
(() => {
  /** @type {{seconds: number}} */
  const { seconds } = JSON.parse(document.currentScript?.dataset.setup ?? "");
  setTimeout(() => location.reload(), (seconds + 1 + 3 * Math.random()) * 1000);
  // This hides the refresh that follows the script, and that is for a browser in which it does not run.
  if (document.readyState === "loading") document.write("<noscript>");
})();
