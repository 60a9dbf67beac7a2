// make lint-js runs ESLint from the repository's root, so the paths start there.
const js = require("@eslint/js");
const globals = require("globals");

module.exports = [
  js.configs.recommended,
  {
    languageOptions: { sourceType: "script", globals: globals.browser },
    rules: { eqeqeq: "error", "no-implicit-globals": ["error", { lexicalBindings: true }], "no-var": "error", "prefer-const": "error" },
  },
  { files: ["internal/page/client/*.js", "internal/page/challenge.js", "internal/app/admin/console/static/*.js"], languageOptions: { sourceType: "module" } },
];
