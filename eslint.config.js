import js from "@eslint/js";
import typescript from "typescript-eslint";

export default [
  { ignores: ["target", ".services"] },
  js.configs.recommended,
  ...typescript.configs.recommended,
  // tsc knows each file's globals, and reports these.
  { rules: { "no-undef": "off" } },
];
