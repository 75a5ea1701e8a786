import type { Conversation, Tool } from "../../canonical/request.ts";
import type { Json } from "../../wire/json.ts";
import type { Losses } from "../shared/losses.ts";
import { allowedTools, decodeCustomTool, decodeFunction } from "../shared/openai.ts";
import { itemsAt, textAt } from "../shared/reading.ts";

/** Input items that bring tools of their own. */
export const TOOL_ITEMS = ["additional_tools", "tool_search_output"];

export function decodeTools(body: Json, losses: Losses): Pick<Conversation, "tools" | "toolChoice"> {
  const holders = [body, ...itemsAt(body, "input").filter((item) => TOOL_ITEMS.includes(textAt(item, "type")))];
  const offered = holders.flatMap((holder) => itemsAt(holder, "tools"));
  const isSearch = (tool: Json): boolean => textAt(tool, "type").startsWith("web_search");
  const tools = offered.filter((tool) => !isSearch(tool)).flatMap((tool) => decodeTool(tool, losses));
  for (const search of offered.filter(isSearch)) {
    // Codex offers a search on every call, among tools of its own. Offered alone, it is what the call is about.
    if (tools.length > 0) losses.hint("tools[].web_search");
    else losses.unsupported(search.path, "is a tool that only its own provider runs");
  }

  const choice = body.get("tool_choice");
  if (choice?.kind !== "object") return { tools, toolChoice: choice?.oneOf(["auto", "none", "required"]) };
  const type = choice.need("type").string();
  if (type === "allowed_tools")
    return { tools: allowedTools(tools, choice), toolChoice: choice.need("mode").oneOf(["auto", "required"]) };
  if (type !== "function" && type !== "custom") return { tools, toolChoice: losses.unsupported(choice.path) };
  const name = choice.need("name").string();
  const namespace = choice.get("namespace")?.string() ?? tools.find((tool) => tool.name === name)?.namespace;
  return { tools, toolChoice: { name, namespace } };
}

function decodeTool(tool: Json, losses: Losses): Tool[] {
  switch (tool.need("type").string()) {
    case "function":
      return [decodeFunction(tool, tool.path, losses)];
    case "custom":
      return [decodeCustomTool(tool, tool.path)];
    case "namespace": {
      const namespace = tool.need("name").string();
      const members = itemsAt(tool, "tools").flatMap((member) => decodeTool(member, losses));
      // Said once, since a namespace can hold hundreds of tools.
      const about = (index: number): string => (index === 0 ? textAt(tool, "description") : "");
      return members.map((member, index) => ({
        ...member,
        namespace,
        description: [about(index), member.description].filter((text) => text).join("\n\n") || undefined,
      }));
    }
    case "tool_search":
      // With every tool offered at once there is nothing to search for.
      losses.hint("tools[].tool_search");
      return [];
    default:
      return losses.unsupported(tool.path, "is a tool that only its own provider defines") ?? [];
  }
}
