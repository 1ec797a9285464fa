// Answers a question with SmolLM2, or times the model. docs/chat.md says how to get it.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <chrono>
#include <iostream>

#include "llama.h"
#include "tokenizer.h"

namespace chat {
namespace {

constexpr int kLongestContext = 8192;

struct Options {
  std::filesystem::path folder;
  std::string question = "Why is the sky blue?";
  int most_tokens = 128;
  int timed_rounds = 0;
  bool replays = true;
};

std::vector<int> prompt_for(const Tokenizer& tokenizer, const std::string& question) {
  std::vector<int> tokens;
  const auto add = [&](const char* special, const std::string& text) {
    tokens.push_back(tokenizer.special(special));
    std::ranges::copy(tokenizer.encode(text), std::back_inserter(tokens));
  };
  add("<|im_start|>", "user\n" + question);
  add("<|im_end|>", "\n");
  add("<|im_start|>", "assistant\n");
  return tokens;
}

double seconds_of(const auto& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// One line of JSON for each round. The first ones warm up the background.
void time_rounds(const sarek::Device& device, Llama& model, const std::vector<int>& prompt,
                 const Options& options) {
  constexpr int kWarmUpRounds = 3;
  for (int round = -kWarmUpRounds; round < options.timed_rounds; ++round) {
    model.forget();
    std::vector<int> answer(1);
    const double prefill = seconds_of([&] { answer[0] = model.next(prompt); });
    const double decoding = seconds_of([&] {
      while (std::ssize(answer) <= options.most_tokens)
        answer.push_back(model.next({&answer.back(), 1}));
    });
    if (round < 0) {
      device.wait_for_background();
      continue;
    }
    std::cout << nlohmann::json{{"prompt", prompt},
                                {"answer", answer},
                                {"weight_bytes", model.weight_bytes()},
                                {"prefill_seconds", prefill},
                                {"token_seconds", decoding / options.most_tokens}}
              << '\n';
  }
}

void run(const Options& options) {
  const Tokenizer tokenizer(options.folder / "tokenizer.json");
  const std::vector<int> prompt = prompt_for(tokenizer, options.question);
  if (std::ssize(prompt) + options.most_tokens > kLongestContext)
    throw std::runtime_error("the question and its answer may have 8,192 tokens together");
  const sarek::Device device = sarek::Device::open();
  Llama model(device, options.folder, static_cast<int>(prompt.size()) + options.most_tokens);
  if (options.replays) model.record_decoding(device);
  if (options.timed_rounds > 0) return time_rounds(device, model, prompt, options);

  const int end = tokenizer.special("<|im_end|>");
  int token = model.next(prompt);
  for (int count = 0; count < options.most_tokens && token != end; ++count) {
    std::cout << tokenizer.bytes_of(token) << std::flush;
    token = model.next({&token, 1});
  }
  std::cout << "\n\n"
            << device.info().name << ": " << model.statistics().submitted << " launches submitted, "
            << model.statistics().issued << " issued\n";
}

}  // namespace
}  // namespace chat

int main(int argc, char** argv) try {
  CLI::App app("Answers a question with a small language model, always by the likeliest token.");
  chat::Options options;
  app.add_option("folder", options.folder, "With config.json, tokenizer.json and model.safetensors")
      ->required();
  app.add_option("question", options.question)->capture_default_str();
  app.add_option("--tokens", options.most_tokens, "The most in the answer")
      ->check(CLI::Range(1, chat::kLongestContext))
      ->capture_default_str();
  app.add_option("--time", options.timed_rounds,
                 "Prints tokens and times as JSON, for so many rounds")
      ->check(CLI::PositiveNumber);
  app.add_flag("!--no-replay", options.replays, "Launches each token's kernels one by one");
  CLI11_PARSE(app, argc, argv);
  chat::run(options);
  return 0;
} catch (const std::exception& error) {
  std::cerr << "sarek_chat: " << error.what() << '\n';
  return 1;
}
