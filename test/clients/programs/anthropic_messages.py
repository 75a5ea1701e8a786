import sys

from anthropic import Anthropic, beta_tool

model, mode = sys.argv[1:]


@beta_tool
def get_weather(city: str) -> str:
    """Tells the weather in a city."""
    return f"sunny in {city}"


runner = Anthropic().beta.messages.tool_runner(
    model=model,
    stream=mode == "stream",
    max_tokens=1024,
    messages=[{"role": "user", "content": "What is the weather?"}],
    tools=[get_weather],
)
print(runner.until_done().content[-1].text)
