// This is the only script of the frame that shows a preview. The console fetches the preview, since
// that may need the token, and hands it over. The frame then becomes that page.
addEventListener("message", (event) => {
  if (parent === window || event.source !== parent || typeof event.data !== "string") return;
  document.open();
  document.write(event.data);
  document.close();
});
