// Drives a Thenar worker from C++17, with nlohmann/json for JSON and POCO for the process.
//
//     g++ -std=c++17 examples/host.cpp -o host -lPocoFoundation
//     ./host THENAR A B
//
// THENAR is the path of the `thenar` program, and A and B are photos.

#include <Poco/Pipe.h>
#include <Poco/PipeStream.h>
#include <Poco/Process.h>

#include <csignal>
#include <iostream>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <string>

using nlohmann::json;

// Keep one for many calls: starting it costs far more than a match. One thread at a time.
class Worker {
 public:
  // The worker shares our standard error, so nothing that it logs can fill a pipe.
  explicit Worker(const std::string& program)
      : process_(Poco::Process::launch(program, {"worker"}, &input_, &output_, nullptr)) {}

  // The worker ends when its input does.
  ~Worker() {
    requests_.close();
    process_.wait();
  }

  // Gives a method's result, or throws its error.
  json call(const std::string& method, const json& params) {
    const json request = {
        {"jsonrpc", "2.0"}, {"id", ++last_id_}, {"method", method}, {"params", params}};
    requests_ << request.dump() << std::endl;
    std::string line;
    if (!std::getline(replies_, line)) throw std::runtime_error("the worker has ended");
    const json reply = json::parse(line);
    if (reply.contains("error")) throw std::runtime_error(reply["error"].dump());
    return reply.at("result");
  }

 private:
  Poco::Pipe input_;
  Poco::Pipe output_;
  Poco::ProcessHandle process_;
  Poco::PipeOutputStream requests_{input_};
  Poco::PipeInputStream replies_{output_};
  int last_id_ = 0;
};

int main(int count, char** arguments) {
  if (count != 4) {
    std::cerr << "usage: host THENAR A B\n";
    return 2;
  }
#ifdef SIGPIPE
  std::signal(SIGPIPE, SIG_IGN);  // Writing to a worker that has ended must not end the host.
#endif
  try {
    Worker worker(arguments[1]);
    // A host stores this text, and so embeds each photo only once.
    const json stored = worker.call("embed", {{"image", arguments[2]}}).at("template");
    const json match = worker.call("match", {{"a", {{"template", stored}}}, {"b", arguments[3]}});
    std::cout << "score " << match.at("score") << '\n';
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
