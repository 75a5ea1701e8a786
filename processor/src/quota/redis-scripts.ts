/**
 * What the quota keeps in Redis, after the prefix:
 *
 *   {org}:workers      hash: run → the time of its last heartbeat
 *   {SLOT}:runs        hash: run → the number and the time of its last report to this slot
 *   {SLOT}:holds:RUN   set: the counters on which the run holds something
 *   {SLOT}:COUNTER     hash: `spent` and `held` in all; by run `s:RUN` and `h:RUN`, and the ledger's word `l:RUN`
 *
 * A run reports its totals, never a difference, so a script that runs twice or is lost does no harm.
 */

/** A worker that is silent for this long counts as dead. */
const SILENCE_MS = 20_000;

const NOW = `
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)`;

/** Lua's numbers are doubles, exact only to $9,007 in picodollars. Amounts stay decimal strings, added in halves. */
const ARITHMETIC = `
local function halves(n) return tonumber(n:sub(1, -13)) or 0, tonumber(n:sub(-12)) end
local function add(a, b, minus)
  local aHigh, aLow = halves(a)
  local bHigh, bLow = halves(b)
  local cHigh, cLow = halves(minus or '0')
  local low = aLow + bLow - cLow
  local carry = math.floor(low / 1e12)
  local high = aHigh + bHigh - cHigh + carry
  if high < 0 then return '0' end
  if high == 0 then return string.format('%.0f', low - carry * 1e12) end
  return string.format('%.0f%012.0f', high, low - carry * 1e12)
end
local function above(a, b) return #a > #b or (#a == #b and a > b) end
local function max(a, b) return above(a, b) and a or b end`;

/** KEYS: workers. ARGV: run. Returns whether the run was known, then all the living runs. */
export const HEARTBEAT = `${NOW}
local reply = {1 - redis.call('HSET', KEYS[1], ARGV[1], now)}
local beats = redis.call('HGETALL', KEYS[1])
for i = 1, #beats, 2 do
  if now - beats[i + 1] > ${SILENCE_MS} then redis.call('HDEL', KEYS[1], beats[i]) else reply[#reply + 1] = beats[i] end
end
return reply`;

/** A counter's position in the report, from 1; an amount; and the ceiling, or false. */
export type WireClaim = readonly [number, string, string | false];

export interface Report {
  readonly run: string;
  /** Rises with each report, so that one which arrives late is ignored. */
  readonly number: number;
  /** The last that Redis confirmed. If it no longer knows that one, it has lost data. */
  readonly confirmed: number;
  readonly counters: readonly { spent: string; held: string; ttlMs: number; ledger?: Record<string, string> }[];
  /** Each is granted whole or not at all, in order. */
  readonly asks: readonly (readonly WireClaim[])[];
  /** If given, what other runs hold is freed. */
  readonly living?: readonly string[];
}

export interface Receipt {
  readonly lost?: true;
  /** For each ask: 0, or the position of the claim that did not fit. */
  readonly verdicts: ArrayLike<number>;
  readonly counters: ArrayLike<readonly [spent: string, held: string, ownHeld: string]>;
}

/** KEYS: runs, the start of a holds key, then the counters. ARGV: a Report as JSON. Returns a Receipt as JSON. */
export const REPORT = `${NOW}${ARITHMETIC}
local report = cjson.decode(ARGV[1])
local run = report.run
local last = tonumber((redis.call('HGET', KEYS[1], run) or '0'):match('%d+'))
if last < report.confirmed or last >= report.number then return '{"lost":true}' end
redis.call('HSET', KEYS[1], run, string.format('%d %.0f', report.number, now))

if report.living then
  local living = {}
  for _, other in ipairs(report.living) do living[other] = true end
  local runs = redis.call('HGETALL', KEYS[1])
  for i = 1, #runs, 2 do
    local other = runs[i]
    -- A run that has only just started may be missing from the list.
    if not living[other] and now - runs[i + 1]:match(' (%d+)') > ${SILENCE_MS / 2} then
      for _, key in ipairs(redis.call('SMEMBERS', KEYS[2] .. other)) do
        local held = redis.call('HMGET', key, 'held', 'h:' .. other)
        if held[2] then
          redis.call('HSET', key, 'held', add(held[1], '0', held[2]))
          redis.call('HDEL', key, 'h:' .. other)
        end
      end
      redis.call('DEL', KEYS[2] .. other)
      redis.call('HDEL', KEYS[1], other)
    end
  end
end

-- A run has spent the greater of what it reported and what the ledger has for it.
local function record(key, total, of, reported, ledger)
  local was = redis.call('HMGET', key, 's:' .. of, 'l:' .. of)
  local wasReported, wasLedger = was[1] or '0', was[2] or '0'
  reported, ledger = reported or wasReported, ledger or wasLedger
  if reported ~= wasReported then redis.call('HSET', key, 's:' .. of, reported) end
  if ledger ~= wasLedger then redis.call('HSET', key, 'l:' .. of, ledger) end
  return add(total, max(reported, ledger), max(wasReported, wasLedger))
end

local counters = {}
for i, given in ipairs(report.counters) do
  local key = KEYS[i + 2]
  local was = redis.call('HMGET', key, 'spent', 'held', 'h:' .. run)
  local spent = record(key, was[1] or '0', run, given.spent)
  for other, amount in pairs(given.ledger or {}) do spent = record(key, spent, other, nil, amount) end
  counters[i] = {spent, add(was[2] or '0', given.held, was[3] or '0'), given.held}
end

local verdicts = {}
for i, claims in ipairs(report.asks) do
  verdicts[i] = 0
  for position, claim in ipairs(claims) do
    local counter = counters[claim[1]]
    if claim[3] and above(add(add(counter[1], counter[2]), claim[2]), claim[3]) then
      verdicts[i] = position
      break
    end
  end
  if verdicts[i] == 0 then
    for _, claim in ipairs(claims) do
      local counter = counters[claim[1]]
      counter[2], counter[3] = add(counter[2], claim[2]), add(counter[3], claim[2])
    end
  end
end

for i, counter in ipairs(counters) do
  local key = KEYS[i + 2]
  redis.call(counter[3] == '0' and 'SREM' or 'SADD', KEYS[2] .. run, key)
  if counter[1] == '0' and counter[2] == '0' then
    redis.call('DEL', key)
  else
    redis.call('HSET', key, 'spent', counter[1], 'held', counter[2], 'h:' .. run, counter[3])
    if counter[3] == '0' then redis.call('HDEL', key, 'h:' .. run) end
    redis.call('PEXPIRE', key, report.counters[i].ttlMs)
  end
end
return cjson.encode({verdicts = verdicts, counters = counters})`;
