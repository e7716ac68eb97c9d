import eslint from "@eslint/js";
import typescript from "typescript-eslint";

export default [
  eslint.configs.recommended,
  ...typescript.configs.recommendedTypeChecked,
  { languageOptions: { parserOptions: { project: "tsconfig.json", tsconfigRootDir: import.meta.dirname } } },
  // The engine tests' program is compiled beside Pulumi's SDK, which has its types.
  { files: ["tests/engines/**/*.ts"], ...typescript.configs.disableTypeChecked },
];
