const typescript = {
  extensionsToTreatAsEsm: [".ts"],
  transform: { "\\.ts$": ["@swc/jest", { jsc: { parser: { syntax: "typescript" }, target: "esnext" } }] },
};

export default {
  testTimeout: 60_000,
  projects: [
    { ...typescript, displayName: "unit", roots: ["<rootDir>/processor/src"] },
    { ...typescript, displayName: "system", roots: ["<rootDir>/test/system"] },
  ],
};
