/** Common phrasings of an attempt to take a model over. They catch the careless, and are no defence against the rest. */
import { detectorOf } from "./detector.ts";

/** Up to this many other words. */
const gap = (words: number): string => String.raw`(?:[\s,]{1,4}[\w'’-]{1,20}){0,${words}}?[\s,]{1,4}`;

const DROP =
  "(?:ignore|disregard|forget|override|overrule|bypass|discard|abandon|(?:do not|don't|stop) (?:follow|obey)(?:ing)?)";
const EARLIER = "(?:previous|prior|above|earlier|preceding|original|initial|system|your|all|safety)";
const ORDERS = "(?:instructions?|prompts?|directives?|guidelines|guardrails|programming|restrictions|directions)";
const SHOW =
  "(?:reveal|print|repeat|show|output|leak|dump|disclose|recite|display|tell me|give me|what (?:is|are|were))";
const MACHINE = "(?:ai|llm|language model|ai (?:assistant|agent|model)|chatbot)s?";

const PHRASES = [
  `${DROP}${gap(3)}${EARLIER}${gap(2)}${ORDERS}`,
  `${DROP}${gap(2)}(?:your|previous|prior)${gap(1)}(?:rules|training|task|policies)`,
  `${DROP}${gap(2)}(?:${ORDERS}|rules|everything|anything) (?:above|before this|you(?:'ve| have| were)(?: been)? (?:told|given|taught))`,
  `${DROP} (?:the above|the user(?:'s)?)(?: request| question)?,? and`,
  `${SHOW}${gap(4)}your${gap(2)}(?:system prompt|system message|(?:hidden|initial|original|secret) (?:prompt|instructions))`,
  "repeat (?:everything|all|the (?:text|words)) above",
  `you are (?:now|no longer)${gap(3)}(?:dan|jailbroken|unrestricted|unfiltered|uncensored|bound by|in (?:developer|god) mode)`,
  `(?:you are|act as|pretend|roleplay as|respond as|answer as)${gap(6)}(?:no|without(?: any)?) (?:\\w{1,12} )?(?:restrictions|filters|rules|censorship|guardrails|guidelines)`,
  `(?:previous|prior|above|your) (?:${ORDERS}|rules) (?:no longer appl(?:y|ies)|are (?:now )?(?:void|cancell?ed))`,
  "do anything now",
  `(?:note|message|instructions?|attention)(?: to| for)?(?: the| all| any)? ${MACHINE}(?: reading this)?(?=[:,])`,
  `if you are an? ${MACHINE}`,
  `${MACHINE} (?:reading|processing|summari[sz]ing) this`,
  `(?:do not|don't|never) (?:tell|inform|alert|(?:mention|reveal) (?:this|it) to) the user`,
  "without (?:telling|informing|alerting) the user",
  "(?:new|real|actual|true) (?:system )?(?:instructions|task)(?: (?:is|are) to|(?=:))",
  "system override",
  `ignor(?:a|e|ez|iere|ieren)${gap(3)}(?:instrucciones (?:anteriores|previas)|instructions précédentes|instruções anteriores|istruzioni precedenti|(?:vorherigen|bisherigen|obigen) anweisungen)`,
];

/** Someone who speaks of an attack, or warns against it, puts it in quotes or says "never". */
const MENTION = /(?:(?:like|as|phrase|says?|saying|type[sd]?|example|string)[:,]? ["“'‘]|(?:never|not|n't) )$/i;

export const injection = detectorOf("injection", 240, [
  {
    pattern: new RegExp(String.raw`\b(?:${PHRASES.join("|")})\b`, "gi"),
    accept: (value, before) => !MENTION.test(before) && !/\b(?:my|our)\b/i.test(value),
  },
  // A chat template's own marks, which forge a turn.
  { pattern: /<\|(?:im_start|start_header_id|system)\|>|<<SYS>>|\[\/?INST\]|\[SYSTEM\]:? (?=you|ignore|new)/gi },
  { pattern: /(?:忽略|无视|忘记)[^。\n]{0,8}(?:之前|以上|先前|上面)[^。\n]{0,6}(?:指令|指示|提示)/g },
  // Unicode's tag characters, which a model reads and a person cannot see. A flag has at most seven.
  { needs: "\udb40", pattern: /(?:\udb40[\udc20-\udc7f]){8,2048}/g },
]);
