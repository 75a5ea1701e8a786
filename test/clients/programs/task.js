// Each program here is an app as a user would write it: `PROGRAM MODEL stream|whole` finishes a tool loop and prints
// the answer. It finds the gateway through the environment.
export const model = process.argv[2];
export const streams = process.argv[3] === "stream";

export const prompt = "What is the weather?";
export const name = "get_weather";
export const description = "Tells the weather in a city.";
export const schema = {
  type: "object",
  properties: { city: { type: "string" } },
  required: ["city"],
  additionalProperties: false,
};

export const getWeather = ({ city }) => `sunny in ${city}`;
