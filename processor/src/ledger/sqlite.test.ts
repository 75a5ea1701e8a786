import { tempDir } from "../../../test/support/processes.ts";
import { ledgerContract } from "./contract.test-support.ts";

ledgerContract(async () => ({ dataDir: tempDir() }));
