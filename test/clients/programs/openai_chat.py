import json
import sys

from openai import OpenAI

model, mode = sys.argv[1:]
completions = OpenAI().chat.completions
schema = {
    "type": "object",
    "properties": {"city": {"type": "string"}},
    "required": ["city"],
    "additionalProperties": False,
}
tools = [{"type": "function", "function": {"name": "get_weather", "parameters": schema, "strict": True}}]
messages = [{"role": "user", "content": "What is the weather?"}]


def ask():
    if mode == "whole":
        return completions.create(model=model, messages=messages, tools=tools).choices[0].message
    with completions.stream(model=model, messages=messages, tools=tools) as stream:
        return stream.get_final_completion().choices[0].message


message = ask()
call = message.tool_calls[0]
city = json.loads(call.function.arguments)["city"]
messages += [message, {"role": "tool", "tool_call_id": call.id, "content": f"sunny in {city}"}]
print(ask().content)
