import { VirtualClock } from "../../../test/support/virtual-clock.ts";
import { storeContract } from "./contract.test-support.ts";
import { MemoryStore } from "./memory-store.ts";

const clock = new VirtualClock();
storeContract({ open: () => new MemoryStore(clock), pass: (ms) => clock.advance(ms) });
