import { readFileSync } from "node:fs";
import { defineConfig } from "vite";

const admin = process.env.SLUICE_ADMIN_URL ?? "http://127.0.0.1:4001";

/** Vite collects only the licences of scripts. */
const fontLicense = {
  name: "font-license",
  generateBundle() {
    const source = readFileSync(new URL("node_modules/@fontsource-variable/inter/LICENSE", import.meta.url));
    this.emitFile({ type: "asset", fileName: "assets/inter-license.txt", source });
  },
};

export default defineConfig({
  plugins: [fontLicense],
  logLevel: "warn",
  // The generated clients would otherwise bring the gateway's copy.
  resolve: { dedupe: ["@bufbuild/protobuf"] },
  build: {
    target: "es2024",
    // The content security policy allows no data: URLs.
    assetsInlineLimit: 0,
    // One script, so that a page that is open during an upgrade never asks for a file that is gone.
    chunkSizeWarningLimit: 1500,
    license: { fileName: "assets/licenses.txt" },
    emptyOutDir: true,
    reportCompressedSize: false,
    rolldownOptions: { checks: { moduleLevelDirective: false, pluginTimings: false } },
  },
  server: { proxy: { "/sluice.admin": admin, "/auth": admin } },
});
